from reelrank.data_prep.load.ingest import ingest
from tests.data_prep.formats.suite import SavedAgainSuite
from tests.data_prep.support import SAMPLES, columns, counts, stored, write


class TestTable(SavedAgainSuite):
    format = "users"
    file_name = "users.csv"
    content = "User ID,Sex,Age,Country,E-mail,PLAN\n1,F,25.0,NA,a@example.com,gold\nann,,25-34,FI,,\n"
    bad_row = ",M,30,SE,,"
    expected = (
        {"user_id": "1", "gender": "F", "age": 25, "country": "NA", "other": [("PLAN", "gold")]},
        {"user_id": "ann", "gender": None, "age": None, "other": [("age", "25-34")]},
    )


class Test1m(SavedAgainSuite):
    format = "movielens-1m-users"
    file_name = "users.dat"
    separator, has_header = "::", False
    content = "1::F::25::4::02460\n2::M::56::16::55117-1\n"
    bad_row = "3::M::25"
    expected = ({"user_id": "1", "gender": "F", "age": 25, "occupation": "4", "zip_code": "02460"}, {"age": 56})


class Test100k(SavedAgainSuite):
    format = "movielens-100k-users"
    file_name = "u.user"
    separator, has_header = "|", False
    content = "1|24|M|none|T8H1N\n2|53|F|other|94043\n"
    bad_row = "3|23|M"
    expected = ({"user_id": "1", "gender": "M", "age": 24, "occupation": "none", "zip_code": "T8H1N"}, {"age": 53})


def test_a_data_set_brings_its_users_and_a_table_of_actors_does_not(master, tmp_path):
    write(actors := tmp_path / "set" / "people.csv", "id,name,gender\n1,Al,M\n")
    write(tmp_path / "set" / "members.csv", "id,city\n7,Oslo\n7,Oslo\n")
    report = ingest(master, [SAMPLES / "movielens-1m", actors.parent])
    assert (counts(report, "users"), report.skipped) == ((4, 3, 1, 0), [str(actors)])
    assert columns(stored(master, "user_profiles"), "user_id", "age") == [("1", 25), ("2", 35), ("7", None)]


def test_a_file_of_users_is_news_again_after_another(master, tmp_path):
    first, second = (write(tmp_path / f"{age}.csv", f"userId,age\n1,{age}\n") for age in (20, 30))
    assert [ingest(master, [path]).is_new for path in (first, first, second, first)] == [True, False, True, True]


def test_the_users_of_movietweetings_are_skipped(master, tmp_path):
    write(tmp_path / "set" / "ratings.dat", "1::0133093::9::1365029107\n")
    users = write(tmp_path / "set" / "users.dat", "1::139564917\n")
    assert ingest(master, [users.parent]).skipped == [str(users)]


def test_a_value_that_is_cut_is_reported(master, tmp_path, caplog):
    ingest(master, [write(tmp_path / "users.csv", f"userId,bio\n1,{'x' * 501}\n2,short\n")])
    assert "Cut 1 values of 'bio' to 500 characters" in caplog.text
