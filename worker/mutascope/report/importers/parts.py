"""Reports that come as several files: mutmut 2's pages and mutmut 3's folder."""

import re

from mutascope.report.importers import mutmut2_pages, mutmut3_folder
from mutascope.report.importers.archives import Members
from mutascope.report.importers.detect import is_mutmut2_html, load_text
from mutascope.report.importers.limits import Budget
from mutascope.report.model import Report


def mutmut3_parts(members: Members) -> Members:
    sources = {name.removesuffix(".meta") for name in members if name.endswith(".py.meta")}
    return {
        name: path
        for name, path in members.items()
        if re.sub(r"\.(meta|spans)$", "", name) in sources
        or (sources and name.rpartition("/")[2] in mutmut3_folder.STATS)
    }


def mutmut2_parts(members: Members) -> Members:
    return {name: path for name, path in members.items() if is_mutmut2_html(path)}


def read_parts(members: Members, budget: Budget) -> Report | None:
    """The report that these files make up together, if they do. Other files beside it do not count."""

    def load(name: str) -> str:
        budget.admit(members[name].stat().st_size)
        return load_text(members[name])

    if parts := mutmut3_parts(members):
        return mutmut3_folder.read_folder(parts, load)
    if parts := mutmut2_parts(members):
        return mutmut2_pages.read_html(map(load, sorted(parts)))
    return None
