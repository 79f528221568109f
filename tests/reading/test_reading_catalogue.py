import pytest
from reading_helpers import TEXT_IDS, catalogue, text

from baseline_pg.errors import InputError
from baseline_pg.load.catalogue import read_catalogue
from baseline_pg.load.options import Options, Target

pytestmark = pytest.mark.usefixtures("command_line_words")


def test_other_columns_become_attributes():
    content = 'title,id,year,code,genres\n"Dust, 2",007,1995,01,Action|Comedy\n1917,8,NA,2,War\n'
    assert catalogue(text(content)) == {
        "007": ("Dust, 2", {"year": 1995, "code": "01", "genres": ["Action", "Comedy"]}),
        "8": ("1917", {"code": "2", "genres": ["War"]}),
    }


def test_list_column_is_called_genres_where_there_is_no_header():
    assert catalogue(text('t1::"A" B::\nt2::C::War|Drama\n')) == {
        "t1": ('"A" B', {}),
        "t2": ("C", {"genres": ["War", "Drama"]}),
    }


def test_title_is_the_id_unless_rows_are_numbered():
    content = "title,note\nDust,a\\b\n"
    assert catalogue(text(content)) == {"Dust": ("Dust", {"note": "a\\b"})}
    assert list(catalogue(text(content), number_rows=True)) == ["1"]


def test_last_row_for_an_id_counts():
    assert catalogue(text("id,name\n07,Old\n7,New\n"), Target(item_id_type="bigint")) == {"7": ("New", {})}


@pytest.mark.parametrize("bad", ["x,Rain", "2,Rain, again", ",Rain"])
def test_bad_line_is_refused_or_skipped(bad):
    content, target = f"id,title\n1,Dust\n{bad}\n", Target(item_id_type="bigint")
    with pytest.raises(InputError, match=r"catalogue.*line 3"):
        catalogue(text(content), target)
    assert list(catalogue(text(content), target, skip_bad_lines=True)) == ["1"]


@pytest.mark.parametrize("total", ["Total,,7", ",Grand total,7", "Average,,#DIV/0!", "Total"])
@pytest.mark.parametrize("id_type", ["text", "bigint"])
def test_row_of_totals_is_left_out(total, id_type):
    content, target = f"id,title,price\n1,Total,3\n2,,4\n{total}\n", Target(item_id_type=id_type)
    assert catalogue(text(content), target) == {"1": ("Total", {"price": 3}), "2": ("", {"price": 4})}
    with read_catalogue(text(content), Options(), target) as items:
        assert items.notes == ("In the catalogue: Left out rows of totals, 1 in all: line 4.",)


def test_catalogue_of_nothing_but_totals_has_no_items():
    assert catalogue(text("id,title,price\nTotal,,0\n")) == {}


def test_item_that_may_be_a_total_gets_a_warning():
    with read_catalogue(text("title,price\nDust,3\nTotal,3\n"), Options(), TEXT_IDS) as items:
        assert (items.n_items, items.warnings) == (
            2,
            ("In the catalogue: Items named like totals are loaded: 'Total'.",),
        )


def warnings_of(*prices, name="price"):
    content = f"id;title;{name}\n" + "".join(f"{n};Mug {n};{price}\n" for n, price in enumerate(prices))
    with read_catalogue(text(content), Options(), TEXT_IDS) as items:
        return items.warnings


@pytest.mark.parametrize("price", ["4,50", "$4.50", "1.200,00 €", "1,200.5", "4.5E+00", "#DIV/0!", "about 4"])
def test_numbers_that_stay_text_get_a_warning(price):
    [warning] = warnings_of("3", price, "7.5")
    assert '"price" is stored as text' in warning
    assert f"'{price}' on line 3" in warning


@pytest.mark.parametrize("cells", [("3", "7.5", ""), ("01234", "10115"), ("45322", "45323"), ("S", "M", "42")])
def test_numbers_codes_and_words_get_no_warning(cells):
    assert warnings_of(*cells) == ()


@pytest.mark.parametrize("date", ["31.01.2024", "1/31/2024 10:00", "31-Jan-2024", "45322"])
def test_dates_that_no_filter_would_find_get_a_warning(date):
    [warning] = warnings_of(date, "", date, name="Date added")
    assert f"like '{date}'" in warning
    assert warnings_of("2024-01-31", name="Date added") == ()
