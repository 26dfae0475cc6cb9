import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    """The code in a page of the manual."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
