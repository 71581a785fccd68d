"""The format of a file, as its first bytes show it."""

import re
from typing import Literal, TypeAlias

from leastwise.errors import DataError

# Enough of a file to tell its format, even after the long comments that open an ARFF file.
SIGNATURE_BYTES = 64 << 10

Compression: TypeAlias = Literal["gzip", "bzip2", "xz", "zstd"]
Archive: TypeAlias = Literal["zip", "tar"]
Columnar: TypeAlias = Literal["parquet", "arrow", "arrow stream"]
Package: TypeAlias = Literal["dta", "sav", "por", "sas7bdat", "xport"]
Text: TypeAlias = Literal["arff", "json array", "json lines", "delimited"]
Format: TypeAlias = Compression | Archive | Columnar | Package | Text | Literal["xls"]

_BINARY: dict[Format, bytes] = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": rb"PK\x03\x04|PK\x05\x06",  # .xlsx and .ods too
    "tar": rb"(?s).{257}ustar(\0|  \0)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1",
    "arrow": rb"ARROW1",
    "arrow stream": rb"\xff\xff\xff\xff",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]@",
    "por": rb"(?s).{40}ASCII SPSS PORT FILE",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_TEXT: dict[Format, bytes] = {
    "arff": rb"(?i)(%[^\r\n]*+\s*+)*+@relation\s",
    "json array": rb"\[\s*\{",
    "json lines": rb"\{",
}
_UNREAD = {
    "an R data file": rb"RD[ABX][23]\n|[BX]\n\0\0\0[\x02\x03]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a SAS catalogue": rb"\0{12}\xc2\xea\x81\x63",
    "a SAS CPORT file": rb"\*\*COMPRESSED\*\*",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb"(?s).{8}DUCK.\0",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE) DB",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\0-\x08\x11]",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "an LZ4 file": rb"\x04\x22\x4d\x18",
    "a PDF document": rb"%PDF-",
    "a PNG image": rb"\x89PNG",
    "a JPEG image": rb"\xff\xd8\xff",
    "a web page": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)",
    "an XML document": rb"(\xef\xbb\xbf)?<\?xml",
}
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and white space


def format_of(head: bytes, label: str) -> Format:
    """The format of a file that starts so. One that is known, but is not read, is refused."""
    for kind, signature in _BINARY.items():
        if re.match(signature, head):
            return kind
    for description, signature in _UNREAD.items():
        if re.match(signature, head):
            raise unread_format(label, description)
    text = head.lstrip(_BEFORE_TEXT).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
    for kind, signature in _TEXT.items():
        if re.match(signature, text):
            return kind
    return "delimited"


def unread_format(label: str, description: str) -> DataError:
    return DataError(
        f"{label} is {description}, which Leastwise does not read. "
        "Save the table as CSV or Parquet."
    )
