"""Parse the structured meta-information lines in the header of a VCF, BCF or .pvar."""

import re

_ANNOTATION_FIELDS = ("CSQ", "ANN", "BCSQ")
_ATTRIBUTE_PATTERN = r'(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^,]*))'


def parse_header_lines(header: str, *kinds: str) -> list[dict[str, str]]:
    """Return the attributes of each line `##KIND=<key=value,...>` whose KIND is among `kinds`."""
    bodies = re.findall(rf"^##(?:{'|'.join(kinds)})=<(.*)>", header, re.MULTILINE)
    return [
        {key: quoted or unquoted for key, quoted, unquoted in re.findall(_ATTRIBUTE_PATTERN, body)} for body in bodies
    ]


def parse_field_descriptions(header: str, kind: str) -> dict[str, str]:
    """Return the description of each declared field of `kind`, which is INFO or FORMAT, by ID."""
    return {line.get("ID", ""): line.get("Description", "") for line in parse_header_lines(header, kind)}


def find_annotation_fields(header: str) -> dict[str, str]:
    """Return the description of each declared INFO field that holds consequence annotations, by ID."""
    descriptions = parse_field_descriptions(header, "INFO")
    return {name: description for name, description in descriptions.items() if name in _ANNOTATION_FIELDS}
