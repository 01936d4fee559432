@echo off
rem The README's two commands for Windows, which has no make: .\make demo, and .\make test
setlocal
cd /d "%~dp0"
if not "%~1"=="demo" if not "%~1"=="test" (
  echo Usage: .\make demo, or .\make test
  exit /b 2
)

rem The copy of the lock file tells what has been installed.
fc /b requirements.lock .venv\ready >nul 2>nul && goto ready
python -m venv .venv || exit /b 1
set PIP=.venv\Scripts\python -m pip install --quiet --disable-pip-version-check
%PIP% --require-hashes --requirement requirements.lock || exit /b 1
%PIP% --no-deps --editable . || exit /b 1
copy /b /y requirements.lock .venv\ready >nul

:ready
if "%~1"=="demo" .venv\Scripts\recurgent demo
if "%~1"=="test" .venv\Scripts\pytest -q --numprocesses auto --maxprocesses 4
exit /b %errorlevel%
