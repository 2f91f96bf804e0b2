"""Detecting the encoding of files that have little to tell it by."""

from itertools import combinations

import pytest

from fitline.errors import FitlineError
from fitline.tables.text.decoding import detect_encoding

WESTERN = ["Größe", "°C", "Höhe", "µg", "m²", "année", "coût", "Länge", "€", "año", "país", "°F"]
SIMPLIFIED = ["身高", "体重", "年龄", "价格", "面积", "收入", "温度", "销量"]
TRADITIONAL = ["身高", "體重", "年齡", "價格", "面積", "收入", "溫度", "銷量"]


@pytest.mark.parametrize(
    ("names", "encoding"), [(WESTERN, "cp1252"), (SIMPLIFIED, "gbk"), (TRADITIONAL, "big5")]
)
def test_a_header_of_two_names(names, encoding):
    for pair in combinations(names, 2):
        text = ",".join(pair) + "\r\n" + "1,2\r\n" * 9
        content = text.encode(encoding)
        assert content.decode(detect_encoding(content, "")) == text


@pytest.mark.parametrize(("name", "encoding"), [("性别", "gbk"), ("性別", "big5"), ("sex", "gbk")])
def test_labels_that_repeat(read, name, encoding):
    content = f"{name},y\n" + "男,1\n女,2\n" * 150
    assert read(content.encode(encoding)).cells[name][:2] == ["男", "女"]


@pytest.mark.parametrize("name", ["身高", "高", "année", "°C", "вес тела"])
@pytest.mark.parametrize("damage", ["备注".encode()[:-1], "é".encode()[:1] + b"...", b"Z\xfcrich"])
def test_a_cut_character_spoils_only_its_own_column(read, name, damage):
    content = f"{name},note\n1,ok\n2,".encode() + damage + b"\n3,ok\n"
    assert read(content, [name]).cells == {name: [1, 2, 3]}
    with pytest.raises(FitlineError, match='Row 3, column "note"'):
        read(content, ["note"])


def test_a_column_cut_to_a_number_of_bytes(read):
    notes = [(a + b + a).encode()[:10] for a, b in combinations(SIMPLIFIED, 2)]
    content = "地区,note\n".encode() + b"".join("华东,".encode() + note + b"\n" for note in notes)
    assert set(read(content, ["地区"]).cells["地区"]) == {"华东"}
