"""SQL macros that read ids, numbers and times as people write them, and never guess."""

from wardproof.files.duckdb import Database, literals
from wardproof.files.tables.delimited import MISSING

_BLANKS = "' ' || chr(9) || chr(160)"
_TIME = (
    r"^(.+?)(?:(?:T|[ ,:]+)(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([AP])\.?M\.?)?"
    r" ?(Z|UTC|GMT|[+-][01]\d(?::?[0-5]\d)?)?)?$"
)
_ISO = r"(19|2[0-2])\d\d-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(Z|[+-][01]\d:[0-5]\d)?)?)?"
_NO_COLON = r"^(\d{8}|\d+[-/.]\d+[-/.]\d+ )T?(\d\d)(\d\d)(\d\d)?$"  # 202403311405, or 3/31/24 1405
# A typed number such as 7.355 gains a 0 as text, so that its point is not taken for thousands.
THREE_DECIMALS = r"^-?\d{1,3}\.\d{3}$"
YEAR_LAST = r"^(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4})(?:$|[^\d])"
# A percent sign, or a laboratory's flag.
_MARK = r"(?:%|\(?[*!]*(?:C?[HL]|HH|LL|AA?|C|[*!↑↓])[*!↑↓]*\)?)?"
_SIGN = r"[+\-\x{2212}]?"
_LIMIT = r"(?:([<>]=?|=[<>]|[≤≥]) ?)?"
_NUMBER = rf"^{_LIMIT}([+\-−]?[\d.,]*\d\.?(?:[eE][+-]?\d+)?) ?{_MARK}$"  # noqa: RUF001
_GAP = r"[ \x{a0}\x{202f}\x27]"  # between thousands
_SPACED = rf"^([<>]=? ?)?(-?\d{{1,3}}){_GAP}(\d{{3}})(?:{_GAP}(\d{{3}}))?([.,]\d+)?$"
_NEVER = r"(^|[/.-])(2999|4712|9999|0001)($|[ /T-])|^0000-00-00"  # databases' first and last days
_ORACLE = r" (\d\d?)\.(\d\d)\.(\d\d)(\.\d+)?( [AP]M)?$"  # its times of day have points

_MACROS = rf"""
CREATE MACRO tidy(x) AS nullif(trim(x, {_BLANKS}), '');
CREATE MACRO cell(x) AS CASE
    WHEN x >= '0' AND x < ':' AND x[-1] BETWEEN '0' AND '9' THEN x
    WHEN tidy(x) NOT IN {literals(MISSING)} THEN tidy(x)
END;

-- pandas writes 7 as 7.0, and exports meant for Excel write 007 as ="007" or '007.
CREATE MACRO id_of(x) AS CASE
    WHEN x >= '0' AND x < ':' AND x[-1] BETWEEN '0' AND '9' AND NOT suffix(x, '.0') THEN x
    ELSE regexp_replace(cell(x), '^(?:="(.*)"|''(.*)|(-?\d{{1,15}})\.0)$', '\1\2\3')
END;
CREATE MACRO rounded_id(x) AS
    CASE WHEN contains(x, '+') OR suffix(x, '.0')
    THEN regexp_full_match(x, '-?(\d([.,]\d+)?[eE]\+\d+|\d{{16,}}\.0)') ELSE false END;

-- `mark` is the decimal mark. If it is null, `unsure` is set for 1,250 and `dotted` for 1.250.
CREATE MACRO digits(t, mark) AS CASE
    WHEN regexp_full_match(t, '[+-]?[1-9]\d{{0,2}},\d{{3}}') AND mark IS DISTINCT FROM 'point'
        THEN replace(t, ',', '.')
    WHEN regexp_full_match(t, '[+-]?[1-9]\d{{0,2}}(,\d{{3}})+(\.\d*)?') THEN replace(t, ',', '')
    WHEN regexp_full_match(t, '[+-]?[1-9]\d{{0,2}}(\.\d{{3}})+,\d+')
        OR (mark = 'comma' AND regexp_full_match(t, '[+-]?[1-9]\d{{0,2}}(\.\d{{3}})+'))
        THEN replace(replace(t, '.', ''), ',', '.')
    ELSE replace(t, ',', '.')
END;
CREATE MACRO with_signs(x) AS x
    .regexp_replace('^(less|greater|more) than or equal to ', '\1 than =', 'i')
    .regexp_replace('^(less than|below|under|lt|&lt;|\x{{ff1c}}) *', '<', 'i')
    .regexp_replace('^(greater than|more than|above|over|gt|&gt;|\x{{ff1e}}) *', '>', 'i')
    .regexp_replace('^([<>]) +=', '\1=');
-- `side` is < or > if the true value is surely beyond the one given.
CREATE MACRO number_of(x, mark) AS CASE
    WHEN regexp_full_match(x, '\d{{1,9}}(\.\d\d?)?')
    THEN {{value: x::DOUBLE, censored: false, side: '', unsure: false, comma: false, dotted: false}}
    WHEN x IS NOT NULL THEN list_transform(
        [regexp_extract(regexp_replace(with_signs(x), '{_SPACED}', '\1\2\3\4\5'), '{_NUMBER}',
            ['sign', 'digits'])],
        lambda p: {{
            value: try_cast(digits(replace(p.digits, chr(8722), '-'), mark) AS DOUBLE),
            censored: p.sign <> '',
            side: if(p.sign IN ('<', '>'), p.sign, ''),
            unsure: mark IS NULL AND regexp_full_match(p.digits, '{_SIGN}[1-9]\d{{0,2}},\d{{3}}'),
            comma: regexp_matches(p.digits, ',(\d\d?|\d{{4,}})$'),
            dotted: mark IS NULL AND regexp_full_match(p.digits, '{_SIGN}[1-9]\d{{0,2}}\.\d{{3}}')
        }})[1]
END;

CREATE MACRO date_of(d, dates) AS CASE
    WHEN regexp_full_match(d, '\d{{4}}-\d\d?-\d\d?') THEN try_strptime(d, '%Y-%m-%d')
    WHEN regexp_full_match(d, '\d{{8}}') THEN try_strptime(d, '%Y%m%d')
    WHEN regexp_full_match(d, '\d\d?-\d\d?-\d{{4}}') THEN
        if(dates = 'day-first', try_strptime(d, '%d-%m-%Y'), try_strptime(d, '%m-%d-%Y'))
    WHEN regexp_full_match(d, '\d\d?-\d\d?-\d\d') THEN
        if(dates = 'day-first', try_strptime(d, '%d-%m-%y'), try_strptime(d, '%m-%d-%y'))
    WHEN regexp_full_match(d, '.*[A-Z]{{3}}.*\d{{4}}') THEN
        try_strptime(d, ['%d-%b-%Y', '%d-%B-%Y', '%b-%d-%Y', '%B-%d-%Y', '%d%b%Y'])
    WHEN regexp_full_match(d, '\d\d?-?[A-Z]{{3}}-?\d\d') THEN
        try_strptime(d, ['%d-%b-%y', '%d%b%y'])
END;
CREATE MACRO seconds_of(p) AS CASE
    WHEN p.hour = '' THEN 0
    WHEN if(p.half = '', p.hour::INT < 24 OR p.hour || p.minute = '2400', p.hour::INT <= 12)
    THEN 3600 * if(p.half = '', p.hour::INT, p.hour::INT % 12 + if(p.half = 'P', 12, 0))
        + 60 * p.minute::INT + replace('0' || p.second, ',', '.')::DOUBLE
END;
CREATE MACRO shift_of(zone) AS CASE
    WHEN zone[1] IN ('+', '-') THEN (zone[1] || '60')::INT
        * (60 * zone[2:3]::INT + if(length(zone) > 3, zone[-2:]::INT, 0))
    WHEN zone <> '' THEN 0
END;

-- `wall` is the clock's reading in seconds, and null if the text is no time. `shift` is any offset
-- from UTC. `unordered` is set if it could be day-first or month-first. Year 9999 or 1 means never.
CREATE MACRO iso_time_of(x) AS CASE WHEN x IS NOT NULL THEN {{
    wall: epoch(try_cast(x AS TIMESTAMP)),
    shift: CASE WHEN strlen(x) = 25 THEN try(shift_of(x[20:])) WHEN strlen(x) = 20 THEN 0 END,
    timed: strlen(x) > 10,
    unordered: NOT regexp_full_match(x, '{_ISO}')
}} END;
CREATE MACRO time_of(x, dates) AS CASE
    WHEN regexp_full_match(x, '{_ISO}') THEN iso_time_of(x)
    WHEN NOT regexp_matches(x, '{_NEVER}') THEN list_transform(
        list_transform(
            [regexp_extract(
                regexp_replace(
                    regexp_replace(upper(x), '[\s\x{{a0}}\x{{202f}}]+', ' ', 'g')
                        .regexp_replace('{_ORACLE}', ' \1:\2:\3\4\5'),
                    '{_NO_COLON}', '\1 \2:\3:\4').rtrim(':'),
                '{_TIME}', ['date', 'hour', 'minute', 'second', 'half', 'zone'])],
            lambda q: struct_insert(q, d := regexp_replace(q.date, '[-/., ]+', '-', 'g'))),
        lambda p: {{
            wall: epoch(list_filter([date_of(p.d, dates)], lambda t: year(t) BETWEEN 1700 AND 2300)
                [1]) + seconds_of(p),
            shift: shift_of(p.zone),
            timed: p.hour <> '',
            unordered: dates IS NULL AND regexp_full_match(p.d, '\d\d?-\d\d?-(\d\d|\d{{4}})')
        }})[1]
END;
"""


def define_macros(db: Database) -> None:
    db.run(_MACROS)
