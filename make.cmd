@echo off
rem The README's two commands for Windows, which has no make: .\make demo, and .\make test
setlocal
cd /d "%~dp0"
if not "%~1"=="demo" if not "%~1"=="test" (
  echo Usage: .\make demo, or .\make test
  exit /b 2
)

rem The copy of the lock file tells what has been installed.
python -c "import filecmp; assert filecmp.cmp('requirements.lock', '.venv/ready', False)" 2>nul
if not errorlevel 1 goto ready
set INSTALL=-m pip install --quiet --disable-pip-version-check
python -m venv .venv
if errorlevel 1 exit /b 1
.venv\Scripts\python %INSTALL% --require-hashes --requirement requirements.lock
if errorlevel 1 exit /b 1
.venv\Scripts\python %INSTALL% --no-deps --editable .
if errorlevel 1 exit /b 1
copy /b /y requirements.lock .venv\ready >nul

:ready
if "%~1"=="demo" .venv\Scripts\recurgent demo
if "%~1"=="test" .venv\Scripts\pytest -q --numprocesses auto --maxprocesses 4
exit /b %errorlevel%
