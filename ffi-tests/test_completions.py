"""Each shell, given the script that `lop2 completions` prints, completes commands, flags and their values."""

import shlex
from pathlib import Path

import pytest

from harness import LOP2, case, needs_tools, run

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


@pytest.mark.parametrize(
    "shell", [case(it, long=it != "bash", marks=[needs_tools(it)]) for it in ("bash", "zsh", "fish")]
)
def test_completes(shell, tmp_path):
    Path("_lop2").write_text(run(LOP2, "completions", shell).expect().stdout)
    for typed, expected in COMPLETIONS.items():
        arguments = {
            "bash": ["-c", BASH, "bash", typed],
            "zsh": ["-fc", ZSH, "zsh", typed],
            "fish": ["--no-config", "-c", f"source _lop2; complete -C {shlex.quote(typed)} | cut -f1"],
        }
        assert run(shell, *arguments[shell], env={"HOME": str(tmp_path)}).expect().stdout.split() == [expected]
