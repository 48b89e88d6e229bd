import json

import numpy as np
import pandas as pd
import pytest

from metaopt.core.errors import InputError
from metaopt.data import KNOWN, load, load_pair, stream


def test_nsl_kdd(write, kdd_rows):
    train = write(kdd_rows(["normal", "land", "satan"]), "train.txt")
    test = write(kdd_rows(["normal", "xterm", "mailbomb"], service="tftp_u"), "test.txt")
    data, held = load_pair(train, test, task="family")
    assert data.X.shape == held.X.shape == (3, 41)
    assert list(data.set_aside) == ["difficulty"]
    assert "Tavallaee" in data.citation
    assert data.classes == held.classes == ("benign", "DoS", "Probe", "U2R")
    assert held.y.tolist() == [0, 3, 1]
    (chunk,) = stream(write(kdd_rows([""], tail="").replace(",\n", "\n")), data.schema())
    assert (chunk.X.shape, chunk.y) == ((1, 41), None)


def test_an_attack_outside_the_families_is_quoted(write, kdd_rows):
    path = write(kdd_rows(["normal", "novel"]))
    assert load(path).y.tolist() == [0, 1]
    with pytest.raises(InputError, match="'novel'"):
        load(path, task="family")


def test_kdd_cup_keeps_its_repeats(write, kdd_rows):
    data = load(write(kdd_rows(["normal.", "smurf."], tail="") * 3, "corrected"))
    assert data.name.startswith("KDD Cup 99")
    assert data.attack_types.tolist() == ["normal", "smurf"] * 3


@pytest.mark.parametrize("label", [None, "label", "attack_cat"])
def test_unsw_has_neither_label_as_a_feature(write, label):
    text = """\ufeffid,service,sbytes,sttl,ct_srv_src,ct_state_ttl,attack_cat,label
1,-,10,62,1,2,Normal,0
2,dns,20,254,1,2,Worms,1
"""
    data = load(write(text), label=label, task="attack")
    assert list(data.X) == ["service", "sbytes", "sttl", "ct_srv_src", "ct_state_ttl"]
    assert (data.classes, data.X["service"].tolist()) == (("benign", "Worms"), ["-", "dns"])


def test_raw_unsw(write):
    def row(port, attack, label):
        middle = ["1"] * 6 + ["-"] + ["2"] * 14 + ["1421927414"] * 2 + ["0"] * 9 + [" "] + ["3"] * 7
        return ",".join(["10.0.0.1,99,10.0.0.2", port, "udp,CON,0.5", *middle, attack, label])

    rows = [row("53", "", "0"), row("0x20", " Fuzzers ", "1"), row("-", "Backdoors", "1")]
    data = load(write("\n".join(rows) + "\n"), task="family")
    assert data.classes == ("benign", "Backdoor", "Fuzzers")
    assert set(data.set_aside) == {"srcip", "sport", "dstip", "Stime", "Ltime", "attack_cat"}
    np.testing.assert_array_equal(data.X["dsport"], [53, 32, np.nan])


@pytest.mark.parametrize("dash", [b"\x96", "\ufffd".encode(), "ï¿½".encode()])
def test_cic_2017(write, dash):
    text = b"""Flow ID, Timestamp, Total Backward Packets, Fwd Header Length, Flow IAT Mean,\
 Fwd Header Length,Init_Win_bytes_forward, Label
a-b,6/7/2017 9:15,1,20,Infinity,20,-1,BENIGN
a-c,6/7/2017 2:05,2,32,3.5,32,29200,Web Attack %s XSS
,,,,,,,
"""
    data = load(write(text % dash), task="family")
    assert data.attack_types.tolist() == ["BENIGN", "Web Attack - XSS"]
    assert data.classes == ("benign", "Web Attack")
    assert {"Fwd Header Length", "Fwd Header Length.1"} < set(data.X)
    assert data.time.astype(str).tolist() == ["2017-07-06 09:15:00", "2017-07-06 14:05:00"]


def test_cic_2018_days_join_although_one_has_addresses(write):
    header = "Dst Port,Tot Fwd Pkts,Flow IAT Mean,Init Fwd Win Byts,Label\n"
    first = write(f"{header}80,1,2.5,3,Benign\n{header}22,4,5,6,Infilteration\n", "a.csv")
    second = write(f"Src IP,{header}10.0.0.1,80,7,8,9,Bot\n", "b.csv")
    data = load([first, second], task="family")
    assert data.X["Tot Fwd Pkts"].tolist() == [1, 4, 7]
    assert data.classes == ("benign", "Bot", "Infiltration")
    assert data.identifiers["Src IP"].isna().tolist() == [True, True, False]


def test_raw_cidds(write):
    text = """Date first seen,Duration,Proto,Src IP Addr,Src Pt,Dst IP Addr,Dst Pt,Packets,Bytes,\
Flows,Flags,Tos,class,attackType,attackID,attackDescription
2017-03-15 00:01:16.632,  0.0,TCP  ,EXT_SERVER, 445,DNS, 80,  1,   108, 1,.AP...,0,normal,---,---,---
2017-03-15 00:01:17.000,  9.5,ICMP ,1_2,   0,10.0.0.1,3.3,900, 1.2 M, 1,......,0,victim,dos,7,10 hosts
2017-03-15 00:01:18.000,  1.0,TCP  ,1_2,  99,10.0.0.1, 22,  2,    80, 1,  0xdb,0,unknown,---,---,---
"""  # noqa: E501
    data = load(write(text))
    assert data.X["Bytes"].tolist() == [108, 1_200_000, 80]
    assert data.X.shape[1] == 8
    assert data.attack_types.tolist() == ["normal", "dos", "unknown"]
    assert any("unverified" in note for note in data.notes)
    assert load(write(text), benign=["normal", "unknown"]).y.tolist() == [0, 1, 0]


def test_iscx_xml(write):
    flow = """<Flows><appName>SSH</appName><totalSourceBytes>{}</totalSourceBytes>
<totalDestinationBytes>2</totalDestinationBytes><totalSourcePackets>3</totalSourcePackets>
<sourcePayloadAsUTF></sourcePayloadAsUTF><source>10.0.0.1</source><sourcePort>9</sourcePort>
<startDateTime>2010-06-14T10:00:00</startDateTime><Tag>{}</Tag></Flows>"""
    body = flow.format(5, "Normal") + flow.format(6, "Attack")
    data = load(write(f'<?xml version="1.0"?>\n<dataroot>{body}</dataroot>', "flows.xml"))
    assert data.X.to_numpy().tolist() == [["SSH", 5, 2, 3], ["SSH", 6, 2, 3]]
    assert data.y.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "text", "features"),
    [
        (
            "ton-iot",
            "src_ip,conn_state,src_ip_bytes,dns_query,dns_qclass,http_status_code,label,type\n"
            "10.0.0.1,SF,5,a.example,1,0,0,normal\n10.0.0.2,S0,6,-,0,0,1,xss\n",
            4,
        ),
        (
            "netflow",
            "IPV4_SRC_ADDR,L4_SRC_PORT,L4_DST_PORT,L7_PROTO,IN_BYTES,OUT_PKTS,"
            "FLOW_DURATION_MILLISECONDS,Label,Attack\n"
            "10.0.0.1,9,80,7.0,1,2,3,0,Benign\n10.0.0.2,9,80,7.0,1,2,3,1,xss\n",
            5,
        ),
        (
            "ciciot2023",
            "Header_Length,Protocol Type,fin_flag_number,IPv,Tot sum,IAT,label\n"
            "1,6,0,1,2,3,BenignTraffic\n1,6,0,1,2,3,xss\n",
            6,
        ),
    ],
)
def test_newer_families(write, name, text, features):
    data = load(write(text), task="attack")
    assert data.citation == KNOWN[name].citation
    assert (data.X.shape[1], data.classes) == (features, ("benign", "xss"))


CONNECTIONS = [
    {"ts": 1.7e9, "uid": "Ca", "id.orig_h": "10.0.0.1", "id.orig_p": 5, "id.resp_p": 53}
    | {"proto": "udp", "service": "dns", "duration": 0.25, "conn_state": "SF", "local_orig": True},
    {"ts": 1.8e9, "uid": "Cb", "id.orig_h": "fe80::1", "id.orig_p": 6, "id.resp_p": 22}
    | {"proto": "tcp", "conn_state": "S0", "local_orig": False},
]


def test_zeek_tsv_and_json_agree(write):
    fields = [*CONNECTIONS[0], "orig_bytes", "resp_bytes", "local_resp", "history"]
    rows = [[str(each.get(field, "-")) for field in fields] for each in CONNECTIONS]
    log = "\n".join(
        [
            "#separator \\x09\n#unset_field\t-\n#path\tconn",
            *map("\t".join, [["#fields", *fields], ["#types", *["string"] * len(fields)], *rows]),
            "#close\t2024-01-01-00-00-00\n",
        ]
    ).replace("True", "T")
    lines = "".join(json.dumps(each) + "\n" for each in CONNECTIONS)
    data = load(
        benign_data=write(log.replace("False", "F"), "office/conn.log"),
        attack_data=[write(lines, "scan/conn.log")],
    )
    pd.testing.assert_frame_equal(data.X[:2], data.X[2:].reset_index(drop=True))
    assert data.attack_types.tolist() == ["benign", "benign", "scan", "scan"]
    assert data.X["local_orig"].tolist() == [1, 0, 1, 0]
    assert data.X["service"].isna().tolist() == [False, True] * 2
    assert {"ts", "uid", "id.orig_h", "id.orig_p"} <= set(data.set_aside)
    assert "id.resp_p" in data.X


def test_nfdump(write):
    text = """ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,in,ra
2024-01-01 10:00:00,2024-01-01 10:00:01,1.000,10.0.0.1,10.0.0.2,999,80,TCP,.AP.S.,3,{},1,0.0.0.0
Summary
flows,bytes,packets,avg_bps,avg_pps,avg_bpp
1,180,3,0,0,0
"""
    benign, attack = write(text.format(180), "a.csv"), write(text.format(60), "normal.csv")
    data = load(benign_data=[benign], attack_data=[attack])
    assert list(data.X) == ["td", "dp", "pr", "flg", "ipkt", "ibyt"]
    assert (data.X["ibyt"].tolist(), data.y.tolist()) == ([180, 60], [0, 1])
    with pytest.raises(InputError, match="in both"):
        load(benign_data=[benign], attack_data=[benign])
    with pytest.raises(InputError, match="--benign-data and --attack-data"):
        load(benign)


def test_cicflowmeter(write):
    text = """Flow ID,Src IP,Src Port,Dst IP,Dst Port,Timestamp,Flow Duration,Flow IAT Mean,\
Fwd IAT Mean,Label
a,10.0.0.1,9,10.0.0.2,80,04/07/2024 02:01:05 PM,1,2,3,NeedManualLabel
"""
    data = load(benign_data=write(text, "a.csv"), attack_data=write(text, "flood.csv"))
    assert list(data.X) == ["Dst Port", "Flow Duration", "Flow IAT Mean", "Fwd IAT Mean"]
    assert str(data.time[0]) == "2024-07-04 14:01:05"
    (chunk,) = stream(write(text), data.schema())
    assert chunk.y is None


@pytest.mark.parametrize(
    ("file", "features", "benign", "attack"),
    [
        ("nsl-kdd/KDDTrain+.txt.gz", 41, 67_343, 58_630),
        ("nsl-kdd/KDDTest-21.txt.gz", 41, 2_152, 9_698),
        ("nsl-kdd/KDDTest+.arff.gz", 41, 9_711, 12_833),
        ("kdd-cup-99/corrected.gz", 41, 60_593, 250_436),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", 42, 37_000, 45_332),
        ("cic-ids-2017/Thursday-WebAttacks.sample-10180.csv.gz", 78, 8_000, 2_180),
        ("cic-ids-2017/Friday-DDos.85-columns.first-rows.csv.gz", 79, 299, 0),
        ("cic-ids-2017/all-days.sample-12001.csv.gz", 78, 9_637, 2_364),
        ("cidds-001/cidds-001-externalserver.parquet.gz", 12, 5_216, 199_276),
        ("cidds-001/cidds_wk2_normal_10k.csv.gz", 8, 10_000, 0),
        ("nf-bot-iot-v2/botiot_reduced.csv.gz", 40, 1_285, 277_496),
        ("cse-cic-ids2018/validation.csv.gz", 78, 40, 140),
        ("ton-iot/Train_Test_IoT_Modbus.csv.gz", 4, 35_000, 16_106),
    ],
)
def test_real_files_have_their_published_counts(real_data, file, features, benign, attack):
    data = load(real_data(file), task="binary" if "arff" in file else "family")
    assert (data.X.shape[1], (data.y == 0).sum(), (data.y > 0).sum()) == (features, benign, attack)


def test_rotated_zeek_logs_are_named_by_their_folders(write):
    lines = "".join(json.dumps(each) + "\n" for each in CONNECTIONS)
    office, *attacks = (write(lines, f"{name}/conn.10-11.log").parent for name in ("a", "b", "c"))
    data = load(benign_data=office, attack_data=attacks, task="attack")
    assert data.classes == ("benign", "b", "c")
    assert "'a/conn.10-11.log', 'b/conn.10-11.log'" in data.notes[0]


def test_nfdumps_listing_points_to_its_export(write):
    with pytest.raises(InputError, match="nfdump -r FILE -o csv"):
        load(write("Date first seen          Duration Proto\n2024-01-01 10:00:00.000 1.0 TCP\n"))
