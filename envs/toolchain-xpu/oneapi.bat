@rem Enters the newest oneAPI under ONEAPI_ROOT, or else under Intel's default folder.
@set "WINSMITH_ONEAPI=%ProgramFiles(x86)%\Intel\oneAPI"
@if defined ONEAPI_ROOT set "WINSMITH_ONEAPI=%ONEAPI_ROOT%"
@if not exist "%WINSMITH_ONEAPI%" goto done
@pushd "%WINSMITH_ONEAPI%"
@for /d %%d in (20*) do @if exist "%%d\oneapi-vars.bat" set "WINSMITH_ONEAPI=%%~fd"
@popd
@if defined VSINSTALLDIR set "VS2022INSTALLDIR=%VSINSTALLDIR%"
@if exist "%WINSMITH_ONEAPI%\oneapi-vars.bat" call "%WINSMITH_ONEAPI%\oneapi-vars.bat"
:done
@set "WINSMITH_ONEAPI="
