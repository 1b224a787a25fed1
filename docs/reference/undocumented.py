"""Lists the public names and parameters that have no comment, and fails if there are any.

usage: undocumented.py DOXYGEN_XML_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from public_view import OVERLOAD

TYPES = {"class", "struct", "union", "concept"}


def text_of(element: Element, path: str) -> str:
    return " ".join("".join(found.itertext()).strip() for found in element.findall(path)).strip()


def comment_of(element: Element) -> str:
    return text_of(element, "briefdescription") + text_of(element, "detaileddescription")


def place_of(element: Element) -> str:
    location = element.find("location")
    return "" if location is None else f"include/{location.get('file')}:{location.get('line')}"


def needs_no_comment(member: Element) -> bool:
    """A deleted call, or a copy, move or destructor that the compiler writes."""
    name, signature = text_of(member, "name"), text_of(member, "argsstring")
    copies_or_moves = not text_of(member, "type") and member.find("param") is not None
    special = copies_or_moves or name == "operator=" or name.startswith("~")
    return signature.endswith("=delete") or (special and signature.endswith("=default"))


def undocumented_parameters(function: Element) -> list[str]:
    described = {
        "".join(name.itertext())
        for item in function.findall(".//parameterlist[@kind='param']/parameteritem")
        if text_of(item, "parameterdescription")
        for name in item.iter("parametername")
    }
    declared = function.findall("param/declname") + function.findall("param/defname")
    return [name.text for name in declared if name.text and name.text not in described]


def gaps_in_member(member: Element, scope: str) -> Iterator[str]:
    place, name = place_of(member), text_of(member, "name")
    for enumerator in member.findall("enumvalue"):
        if not comment_of(enumerator):
            yield f"{place}: the enumerator {text_of(enumerator, 'name')} has no comment"
    is_unnamed_enum = re.fullmatch(r"(@\d+)?", name)
    if is_unnamed_enum or needs_no_comment(member):
        return
    if not comment_of(member):
        yield f"{place}: {scope}{name} has no comment"
    elif OVERLOAD not in comment_of(member):
        for parameter in undocumented_parameters(member):
            yield f"{place}: {scope}{name} has no \\param {parameter}"


def gaps_in(compound: Element) -> Iterator[str]:
    name, kind = text_of(compound, "compoundname"), compound.get("kind")
    if compound.get("prot") == "private":
        return
    if kind in TYPES and not comment_of(compound):
        yield f"{place_of(compound)}: {name} has no comment"
    scope = f"{name}::" if kind in TYPES or kind == "namespace" else ""
    for member in compound.iter("memberdef"):
        if member.get("prot") != "private":
            yield from gaps_in_member(member, scope)


def main() -> None:
    compounds = [
        compound
        for file in Path(sys.argv[1]).glob("*.xml")
        for compound in ElementTree.parse(file).iter("compounddef")
    ]
    if not compounds:
        sys.exit(f"Doxygen wrote nothing into {sys.argv[1]}")
    gaps = sorted({gap for compound in compounds for gap in gaps_in(compound)})
    if gaps:
        sys.exit("\n".join(gaps))


if __name__ == "__main__":
    main()
