"""What MkDocs needs in order to build pages that are written for a Git host."""

import re
from dataclasses import Field, fields
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from leastwise import options
from leastwise.support.declarations import declaration_of, flag_of

ROOT = Path(__file__).parents[2]
PAGES_AT_ROOT = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}
LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#]+)")
CODE_IN_A_LINE = re.compile(r"(`+).+?\1")
ONE_WORD_OF_CODE = re.compile(r"<code>([^<\s]+)</code>")
KEYWORDS_MARK = re.compile(r"<!-- keywords of (\w+) -->")
TABLE_HEAD = ["| Keyword | Flag | Meaning | Default |", "|---|---|---|---|"]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the README, the changelog, and each file outside docs/ that a page links to."""
    linked = {
        path
        for page in files.documentation_pages()
        for path in LINK_OUT_OF_DOCS.findall(page.content_string)
    }
    for path in sorted(linked):
        files.append(File.generated(config, path, abs_src_path=str(ROOT / path)))
    for page_name, source in PAGES_AT_ROOT.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page_name, content=text))
    return files


def on_page_markdown(markdown: str, **context: object) -> str:
    """The page with its links inside the site, and its tables of keywords filled in."""
    markdown = LINK_OUT_OF_DOCS.sub(r"](\1", markdown)
    markdown = CODE_IN_A_LINE.sub(_with_plain_bars, markdown)
    return KEYWORDS_MARK.sub(lambda mark: _keyword_table(getattr(options, mark[1])), markdown)


def on_page_content(html: str, **context: object) -> str:
    """The page with its single words of code marked, so that a table does not break them."""
    return ONE_WORD_OF_CODE.sub(r'<code class="name">\1</code>', html)


def _with_plain_bars(code: re.Match[str]) -> str:
    """A Git host needs a bar escaped in a table's code, where MkDocs would show the backslash."""
    return code[0].replace(r"\|", "|")


def _keyword_table(call: type[options.Options]) -> str:
    """A row for each of a call's options. Those that it shares with `fit` are only named."""
    of_fit = options.FitOptions.declarations()
    rows = []
    shared = []
    for entry in fields(call):
        if call is not options.FitOptions and declaration_of(entry) is of_fit.get(entry.name):
            shared.append(f"`{entry.name}`")
        else:
            rows.append(_keyword_row(entry))
    lines = [*TABLE_HEAD, *rows] if rows else []
    if shared:
        lines += ["", f"These are as for [`fit`](#fit): {', '.join(shared)}."]
    return "\n".join(lines)


def _keyword_row(entry: Field[object]) -> str:
    declaration = declaration_of(entry)
    meaning, _, described_default = declaration.help.partition(" (default: ")
    has_plain_default = entry.default not in (None, ())
    choices = [f"`{word!r}`" for word in declaration.words]
    if declaration.parse in (int, float):
        choices.insert(0, "a number")
    takes = ". It takes " + " or ".join(choices)
    cells = [
        f"`{entry.name}`",
        f"`{flag_of(entry)}`" + (" (repeats)" if declaration.repeats else ""),
        meaning[0].upper() + meaning[1:] + (takes if choices else ""),
        f"`{entry.default!r}`" if has_plain_default else described_default.removesuffix(")"),
    ]
    return f"| {' | '.join(cells)} |"
