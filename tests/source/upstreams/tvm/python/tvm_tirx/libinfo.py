from pathlib import Path

LIBRARIES = Path(__file__).with_name("lib")
