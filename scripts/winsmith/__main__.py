from winsmith.cli import main

raise SystemExit(main())
