import re
from pathlib import Path


def example(page, language="python"):
    """The text of the one example in that language on a page of the docs."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    (code,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)
    return code
