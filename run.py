"""Launcher for a source checkout, which first installs the project into a virtual environment in .venv.

`python run.py ARGUMENTS` runs the actionlet command, and `python run.py test` runs the tests.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent
VENV_DIRECTORY = Path(os.environ.get("ACTIONLET_VENV", PROJECT_DIRECTORY / ".venv"))
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_project(extras):
    """Install the project into the virtual environment, unless pyproject.toml is unchanged since the last install.

    Parameters
    ----------
    extras
        The extras in pip's syntax, such as "[test]", or "" for none.
    """
    if not VENV_PYTHON.exists():
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    pyproject_bytes = (PROJECT_DIRECTORY / "pyproject.toml").read_bytes()
    # The stamp file is a copy of pyproject.toml from the last successful install with these extras.
    stamp_path = VENV_DIRECTORY / f"installed{extras}"
    if stamp_path.exists() and stamp_path.read_bytes() == pyproject_bytes:
        return
    pip_flags = ["--quiet", "--disable-pip-version-check", "--editable"]
    pip_command = [VENV_PYTHON, "-m", "pip", "install", *pip_flags, f"{PROJECT_DIRECTORY}{extras}"]
    if exit_code := subprocess.call(pip_command, stdout=sys.stderr):
        raise SystemExit(exit_code)
    stamp_path.write_bytes(pyproject_bytes)


def exec_python(*arguments):
    """Replace this process with the virtual environment's Python. This function does not return.

    Parameters
    ----------
    *arguments
        The interpreter's command-line arguments.
    """
    if os.name == "nt":
        # On Windows, `os.execv` starts a new process and exits, so the shell would not wait for the command.
        raise SystemExit(subprocess.call([VENV_PYTHON, *arguments]))
    os.execv(VENV_PYTHON, [VENV_PYTHON, *arguments])


if sys.argv[1:2] == ["test"]:
    install_project("[test]")
    os.chdir(PROJECT_DIRECTORY)
    # pytest runs one process per core, so additional threads in each process would oversubscribe the CPU.
    os.environ["OMP_NUM_THREADS"] = "1"
    exec_python("-m", "pytest", "--numprocesses", "auto", "--dist", "loadfile", *sys.argv[2:])
else:
    install_project("")
    os.environ.setdefault("ACTIONLET_PROGRAM", f"python {sys.argv[0]}")
    exec_python("-m", "actionlet", *sys.argv[1:])
