"""A later file, read as the training file was."""

import numpy as np
import pandas as pd
import pytest

from justright.errors import InputError
from justright.table.preparation import Preparation
from justright.table.reading import read_table

NAN = float("nan")


class TestPrediction:
    TRAINING = "when;size;code\n13/01/2020;1,5;007\n14/03/2020;2,25;x\n20/05/2020;3;007\n"

    @pytest.fixture
    def like(self, read):
        return Preparation.learn(read(self.TRAINING).table).formats

    def test_training_conventions_settle_an_ambiguous_file(self, read, like):
        frame = read('CODE,size,when,extra\n007,"1,395",01/02/2020,01/02/03\n', like).table
        assert frame.iloc[0].tolist() == ["007", 1.395, pd.Timestamp(2020, 2, 1), "01/02/03"]

    def test_a_file_that_shows_other_conventions_keeps_them(self, read, like):
        frame = read("code,size,when\nx,1.395,01/31/2020\nx,2.125,01/02/2020\n", like).table
        assert frame["size"].tolist() == [1.395, 2.125]
        assert frame["when"][1] == pd.Timestamp(2020, 1, 2)

    def test_rows_stay_one_for_one(self, read, like):
        frame = read("code,size,when\nx,,\n,,\n007,2,\nx,,\n", like).table
        np.testing.assert_array_equal(frame["size"], [NAN, NAN, 2, NAN])

    def test_unreadable_values_stop(self, read, like):
        with pytest.raises(InputError, match=r"size.*large"):
            read("code,size,when\nx,large,13/01/2020\n", like)

    def test_headerless_file_without_its_target(self, read):
        training = read("1,0.5,a\n0,1.5,b\n1,2.5,a\n0,4.5,b\n").table.drop(columns="col0")
        preparation = Preparation.learn(training)
        frame = read("7.5,b\n", preparation.formats).table
        assert preparation.transform(frame).tolist() == [[7.5, 1]]

    def test_one_column_with_decimal_commas(self, read):
        like = Preparation.learn(read("x;y\n1,5;1\n2,5;2\n").table[["x"]]).formats
        np.testing.assert_array_equal(
            read("x\n1,5\n\n2,25\n3,5\n", like).table["x"], [1.5, NAN, 2.25, 3.5]
        )

    def test_one_row_of_labels(self, read):
        like = Preparation.learn(pd.DataFrame({"a": list("xyxy"), "b": list("ppqq")})).formats
        assert read("a,b\nx,q\n", like).table.to_numpy().tolist() == [["x", "q"]]
        assert read("x,q\n", like).table.to_numpy().tolist() == [["x", "q"]]

    def test_dates_written_as_numbers_leave_the_other_conventions_alone(self, read):
        training = read("day;x\n20200101;1,5\n20200105;2,5\n20200109;1.200\n").table
        frame = read("day,x\n20200101,1.395\n", Preparation.learn(training).formats).table
        assert frame.iloc[0].tolist() == [pd.Timestamp(2020, 1, 1), 1395]

    def test_a_flag_for_dates_leaves_the_numbers_alone(self, read, like):
        frame = read("code,size,when\nx,1.395,01/02/2020\n", like, date_order="mdy").table
        assert frame.iloc[0].tolist() == ["x", 1395, pd.Timestamp(2020, 1, 2)]

    @pytest.mark.parametrize("stream", [False, True])
    def test_a_word_that_was_a_gap_in_training_is_one_again(self, read, tmp_path, stream):
        read("a,b\n" + "".join(f"{'unknown' if n % 3 == 1 else n},{n}\n" for n in range(60)))
        loaded = read_table(tmp_path / "table", stream=stream)
        for like in (loaded.formats, Preparation.learn(loaded.table).formats):
            np.testing.assert_array_equal(read("a,b\nunknown,1\n4,2\n", like).table["a"], [NAN, 4])
            with pytest.raises(InputError, match="large"):
                read("a,b\nlarge,1\n4,2\n", like)

    @pytest.mark.parametrize("cell", ["$5", "31/01/2020", "1"])
    def test_one_value_among_gaps_is_told_from_them(self, read, cell):
        text = "a,b\n" + f"{cell},1\n,2\n" * 8
        preparation = Preparation.learn(read(text).table, ignore=["b"])
        held, gap = preparation.transform(read(text, preparation.formats).table)[:2]
        assert (held != gap).any()
