"""Parse XML that a user gave. An error gives the line, and quotes nothing."""

from lxml import etree

from wardproof.schemas.errors import InputError


def read_xml(data: bytes, name: str) -> etree._Element:
    """Return the root. No entity is expanded, and nothing that the file names is fetched."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(
            f"{name}, line {error.lineno}: not well-formed XML. Check that it is whole and saved "
            "as UTF-8, that quotes are straight, and that & and < in text are &amp; and &lt;."
        ) from None
    if root.getroottree().docinfo.doctype:
        raise InputError(f"{name} has a DOCTYPE, which is not read. Remove it.")
    return root
