@rem Enters the newest oneAPI under ONEAPI_ROOT, or else under Intel's default folder.
@set "WINSMITH_ONEAPI=%ProgramFiles(x86)%\Intel\oneAPI"
@if defined ONEAPI_ROOT set "WINSMITH_ONEAPI=%ONEAPI_ROOT%"
@for /d %%d in ("%WINSMITH_ONEAPI%\20*") do @if exist "%%~d\oneapi-vars.bat" set "WINSMITH_ONEAPI=%%~d"
@if defined VSINSTALLDIR set "VS2022INSTALLDIR=%VSINSTALLDIR%"
@if exist "%WINSMITH_ONEAPI%\oneapi-vars.bat" call "%WINSMITH_ONEAPI%\oneapi-vars.bat"
@set "WINSMITH_ONEAPI="
