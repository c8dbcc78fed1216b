"""Reading a report as its reader would."""

import io
import json
from contextlib import redirect_stdout
from html.parser import HTMLParser

import fthw
from fthw.cli.main import main

QUICK = {"trials": 20, "seconds": 0}


class Page(HTMLParser):
    """A page's text, tags and links, its `lines` that replay faults, and those of its `remedy`."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.lines, self.remedy, self._parts = [], [], [], [], []
        self.source, self._class = source, ""
        self.feed(source[source.index("<body") :])
        self.text = " ".join("".join(self._parts).split())

    @classmethod
    def of(cls, folder, *arguments, **options):
        made = fthw.report(*arguments, output=folder / "r.html", **QUICK | options)
        return cls(made.path.read_text("utf-8"))

    def section(self, name):
        start = self.source.index(f'<section id="{name}">')
        return Page("<body>" + self.source[start : self.source.index("</section>", start)])

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(tag)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        self._class = attributes.get("class", "")
        self._parts.append(" " * (tag in ("td", "th", "dd", "p", "strong", "small")))

    def handle_data(self, data):
        self._parts.append(data)
        self.lines += [data] * ("replay" in self._class)
        self.remedy += [data] * ("remedy" in self._class)
        self._class = ""


def fthw_json(*words):
    with redirect_stdout(io.StringIO()) as out:
        status = main([*map(str, words), "--json"])
    return status, json.loads(out.getvalue())
