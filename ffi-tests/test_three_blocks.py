"""The program of the manual's page on blocks and operators prints what that says."""

import pytest

from harness import on


@pytest.mark.app("three_blocks")
@on(quick=["untranslated np1", "untranslated np3", "gpu-aos serial"])
def test_is_exact(app):
    app().expect("largest error in the Laplacian: 0.000000")
