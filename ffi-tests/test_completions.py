"""Each shell, given the script that `lop2 completions` prints, completes commands, flags and their values."""

import shlex
import shutil
from functools import partial

from harness import Case

COMPLETIONS = {"lop2 tra": "translate", "lop2 translate --expl": "--explain", "lop2 translate --target cu": "cuda"}

BASH = """
source ./_lop2
read -ra COMP_WORDS <<<"$1"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_lop2 lop2 "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""
# zsh completes only at a terminal. There, this `lop2` prints the last word of the completed line.
ZSH = r"""
zmodload zsh/zpty
zpty terminal zsh -fi
zpty -w terminal 'fpath=($PWD $fpath); autoload compinit; compinit -Du; lop2() { print "got=$@[-1]=end"; }'
zpty -w terminal "$1"$'\t'
zpty -r terminal seen '*got=[a-z-]*=end*'
print -- ${${seen##*got=}%%=end*}
"""


def completes(shell, context):
    script = context.run(context.build.folder / "bin/lop2", "completions", shell).expect().stdout
    (context.folder / "_lop2").write_text(script)
    for typed, expected in COMPLETIONS.items():
        arguments = {
            "bash": ["-c", BASH, "bash", typed],
            "zsh": ["-fc", ZSH, "zsh", typed],
            "fish": ["--no-config", "-c", f"source _lop2; complete -C {shlex.quote(typed)} | cut -f1"],
        }
        result = context.run(shell, *arguments[shell], env={"HOME": str(context.folder)}, timeout=60).expect()
        result.require(result.stdout.split() == [expected], f"expected {typed!r} to become {expected!r}")


def cases(_):
    for shell in ("bash", "zsh", "fish"):
        missing = None if shutil.which(shell) else f"{shell} is not installed"
        yield Case(f"completions/{shell}", partial(completes, shell), skip=missing, long=shell != "bash")
