"""The manual's examples, so that tests run the very text that readers see."""

import re

from support.dlock import ROOT


def page(name: str) -> str:
    return (ROOT / "man" / f"{name}.md").read_text()


def examples(name: str, heading: str) -> list[str]:
    """The code blocks under a heading."""
    section = page(name).split(f"\n# {heading}\n")[1].split("\n# ")[0]
    return re.findall(r"^```\w+\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)
