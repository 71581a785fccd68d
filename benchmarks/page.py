"""The benchmark page, whose measured parts each lie between a mark and `<!-- end -->`."""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
END = "<!-- end -->"


def markdown(header, rows):
    """A bar within a cell, as in a formula, is escaped."""
    lines = [[cell.replace("|", r"\|") for cell in cells] for cells in [header, *rows]]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


class Page:
    def __init__(self, path):
        self.path = path

    def tables(self):
        """Each table's mark, which is its module and function."""
        return re.findall(r"<!-- (\w+\.\w+) -->", self.path.read_text())

    def rows(self, mark):
        lines = [line for line in self._around(mark)[1].splitlines() if line.startswith("|")]
        return [line[2:-2].split(" | ") for line in lines[2:]]

    def publish(self, mark, text):
        before, _, after = self._around(mark)
        self.path.write_text(f"{before}{text}\n{after}")

    def _around(self, mark):
        """The text before a measured part, the part, and the text after it."""
        text = self.path.read_text()
        opening = f"<!-- {mark} -->\n"
        start = text.index(opening) + len(opening)
        end = text.index(END, start)
        return text[:start], text[start:end], text[end:]
