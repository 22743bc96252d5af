"""A compiler launcher, `compile_once.py CACHE c++ ... -o OBJECT -c SOURCE`, for tests that build.

They build the same sources in folder after folder. An object's key is the text of its source and of
the project's headers that it includes, with the flags that are no paths, warnings or optimisations.
So the folder does not matter, and the objects of `make build` serve too.
"""

import hashlib
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

INCLUDE = re.compile(rb'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
IGNORED_FLAG = re.compile(r"-[OWIM]|-w$|-DNDEBUG$|[^-]")


def describe(command, folder):
    """The key of a command that runs in that folder, and the files that it reads."""
    searched = [Path(folder, flag[2:]) for flag in command if flag.startswith("-I")]
    digest = hashlib.sha256(repr([f for f in command if not IGNORED_FLAG.match(f)]).encode())
    files = [Path(folder, command[-1]).resolve()]
    for file in files:  # which grows
        text = file.read_bytes()
        # A unity build's source includes the others by their whole paths.
        digest.update(INCLUDE.sub(lambda match: match[1].rpartition(b"/")[2], text))
        for name in map(os.fsdecode, INCLUDE.findall(text)):
            places = (place / name for place in (file.parent, *searched))
            found = next((place.resolve() for place in places if place.is_file()), None)
            if found and found not in files:
                files.append(found)
    return digest.hexdigest(), files


def adopt(compilations, cache):
    """Takes the up-to-date objects of a build, given its `compile_commands.json`."""
    for each in compilations:
        command, made = shlex.split(each["command"]), Path(each["directory"], each["output"])
        if "-c" in command and made.suffix == ".o" and made.exists():
            key, files = describe(command, each["directory"])
            if all(file.stat().st_mtime <= made.stat().st_mtime for file in files):
                shutil.copyfile(made, Path(cache, key))


def launch(cache, *command):
    key, files = describe(command, Path.cwd())
    entry, target = Path(cache, key), command[command.index("-o") + 1]
    if not entry.exists():
        if status := os.spawnvp(os.P_WAIT, command[0], command):
            sys.exit(status)
        shutil.copyfile(target, entry)
        return
    shutil.copyfile(entry, target)
    if "-MF" in command:
        needs = " ".join(str(file).replace(" ", "\\ ") for file in files)
        Path(command[command.index("-MF") + 1]).write_text(f"{target}: {needs}\n")


if __name__ == "__main__":
    launch(*sys.argv[1:])
