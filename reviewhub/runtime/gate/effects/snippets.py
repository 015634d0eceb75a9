"""Small programs that a command is given as text: for sed, awk, jq and databases.

Each function names a kind of effect, or gives "" for a snippet that only reads its input.
"""

import re
from collections.abc import Callable

_SED_ADDRESS = r"(?:\d+(?:~\d+)?|\$|[+~]\d+|/(?:[^/\\\n]|\\.)*/I?)"
_SED_COMMAND = re.compile(
    rf"[\s;]*+(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? *+!? *+(?:"
    r"[sy](?P<mark>[^\\\w\s])(?:(?:(?!(?P=mark))[^\\\n]|\\.)*(?P=mark)){2}"
    r"[gpiImM\d]*(?= *([;}\n]|$))"
    r"|[aic](?:[^\\\n]|\\.)*|[qQ]\d*|[pPdDnNgGhHxl={}])[\s;]*",
    re.DOTALL,
)
_SQL_TEXT = re.compile(r"'[^'\\]*'")
_SQL_READS = re.compile(
    r"(select|with|show|explain|describe|desc|table)\b|\\[dl]\w*\+?( |$)|\.(tables|schema)\b"
    r"|pragma table_info"
)
_SQL_DELETES = re.compile(r"\b(drop|delete|truncate)\b")
_SQL_WRITES = re.compile(r"\b(insert|update|alter|create|grant|revoke|merge|copy|into|call)\b")
# A query may call any function, and some of those write. These, and keywords, do not.
_SQL_BEFORE_BRACKET = {
    *("count", "sum", "avg", "min", "max", "coalesce", "lower", "upper", "length", "round", "now"),
    *("cast", "date", "date_trunc", "extract", "substr", "substring", "datetime", "json_extract"),
    *("version", "replace", "concat", "string_agg", "array_agg", "group_concat", "strftime"),
    *("abs", "trim", "to_char", "nullif", "row_number", "table_info", "pg_size_pretty", "filter"),
    *("select", "from", "where", "in", "as", "and", "or", "not", "on", "join", "exists", "over"),
}


def of_sed(script: str) -> str:
    """Sed can also write a file (`w`), read one (`r`) and run a command (`e`)."""
    at = 0
    while command := _SED_COMMAND.match(script, at):
        at = command.end()
    return "" if at == len(script) else "code"


def of_awk(script: str) -> str:
    # A quote inside a regular expression would be taken for the start of a text.
    bare = script if "/" in script else re.sub(r'"(?:[^"\\]|\\.)*+"', '""', script)
    after_print = bare.partition("print")[2].replace("||", "")
    reaches_out = re.search(r"\bsystem\b|getline|ENVIRON|ARGV|@", script)
    return "code" if reaches_out or re.search(r"[>|]", after_print) else ""


def of_jq(script: str) -> str:
    return "sensitive" if re.search(r"\$ENV|(?<![\w.\"])(env|strenv|load\w*)\b", script) else ""


def of_sql(script: str) -> str:
    text = _SQL_TEXT.sub("''", script).lower().replace("show create ", "show ")
    if _SQL_DELETES.search(text):
        return "delete"
    if _SQL_WRITES.search(text):
        return "publish"
    statements = [each.strip() for each in text.split(";") if each.strip()]
    # A comment or an odd quote could hide a statement from the tests above.
    hidden = re.search(r"--|/\*|[#$`]|.\\|\n\s*[.\\]", script) or re.search(r"\"[^\"]*'", text)
    called = set(re.findall(r"\b(\w++)\"?\s*+\(", text))
    reads = all(map(_SQL_READS.match, statements)) and called <= _SQL_BEFORE_BRACKET
    return "" if reads and not hidden else "code"


READERS: dict[str, Callable[[str], str]] = {
    "sed": of_sed,
    "awk": of_awk,
    "jq": of_jq,
    "sql": of_sql,
}
