"""Telling a file's format from its first bytes."""

import re

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.source import ByteSource, packer_of

# A mark that is plain letters needs a byte that text lacks after it, or a header could begin so.
_READ = {
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "compound": rb"\xd0\xcf\x11\xe0",  # .xls, and every Office file that has a password
    "parquet": rb"PAR1[\0-\x08\x0e-\x1f\x7f-\xff]",
    "dta": rb"<stata_dta>|[\x66-\x73][\0-\x02]\x01[\0-\x08]",
    "sav": rb"\$FL[23].{60}.{0,3}\0",
    "por": rb".{0,200}ASCII SPSS PORT FILE",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
# Formats that people keep tables in, each with its name and the advice that fits it.
_NOT_READ = {
    rb"[XB]\n(?:\0\0\0[\x02\x03]|[\x02\x03]\0\0\0)|A\n[23]\n\d{6}\n\d{6}\n": ("R .rds", "from_r"),
    rb"RD[XAB][123]\n[XAB]\n": ("R .RData", "from_r"),
    rb"ARROW1\0\0|FEA1\0|\xff{4}.{2}\0\0.\0\0\0": ("Arrow/Feather", "from_python"),
    rb"\x80[\x02-\x05]": ("pickle", "from_python"),
    rb"\x93NUMPY": ("NumPy .npy", "from_python"),
    rb"\x89HDF\r\n": ("HDF5", "from_python"),
    rb"CDF[\x01\x02\x05]": ("NetCDF", "from_python"),
    rb"ORC[\0-\x08\x0e-\x1f]|ORC\n[\0-\x08]": ("ORC", "from_python"),
    rb"Obj\x01": ("Avro", "from_python"),
    rb"MATLAB \d\.\d MAT-file": ("MATLAB .mat", "export"),
    rb"SQLite format 3\0": ("SQLite", "export"),
    rb".{8}DUCK.\0": ("DuckDB", "export"),
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": ("Access", "export"),
    rb"[\x03\x30\x83\x8b].[\x01-\x0c][\x01-\x1f].{8}\0\0": ("dBase .dbf", "export"),
    rb"\0{12}\xc2\xea\x81\x63": ("SAS .sas7bcat", "catalogue"),
    rb"\*\*COMPRESSED\*\* ": ("SAS CPORT", "export"),
    rb"\x1c\0{7}ENCRYPTED": ("SPSS", "password"),
    rb"%PDF-": ("PDF", "export"),
    rb"Rar!\x1a\x07": ("RAR", "unpack"),
    rb"7z\xbc\xaf\x27\x1c": ("7-Zip", "unpack"),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", "unpack"),
    rb"\x04\x22\x4d\x18": ("LZ4", "unpack"),
    rb".{257}ustar[\0 ]": ("tar", "unpack"),
}


def format_of(source: ByteSource) -> str:
    """A key of `_READ`, else "packed" or "text". A known format that is not read is an error."""
    for name, mark in _READ.items():
        if re.match(mark, source.start, re.S):
            return name
    for mark, (name, advice) in _NOT_READ.items():
        if re.match(mark, source.start, re.S):
            raise FitlineError(
                "formats.not_read",
                path=source.name,
                format=name,
                advice=Message(f"formats.advice_{advice}"),
            )
    return "packed" if packer_of(source.start) else "text"
