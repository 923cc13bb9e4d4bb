//! CQL's statements, and what the dialects share.

mod sql;

use super::ast::{Command, Expr, ExprKind, Item, Query, Statement};
use super::*;
use crate::code;

fn statement(text: &str) -> Statement {
    parse(text, &mut Vec::new()).unwrap_or_else(|error| panic!("{text}: {error:?}")).remove(0)
}

fn refusal(text: &str) -> Diagnostic {
    parse(text, &mut Vec::new()).expect_err(text)
}

fn item(text: &str) -> Expr {
    let Statement::Select(Query::Select(mut select)) = statement(&format!("SELECT {text} FROM s"))
    else {
        panic!("{text} is no SELECT")
    };
    let Item::Expr(expr, _) = select.head.items.remove(0) else { panic!("{text} is a star") };
    expr
}

/// The tree, with every bracket written out.
fn tree(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Number(text) | ExprKind::String(text) => text.clone(),
        ExprKind::Column(_, name) => name.text.clone(),
        ExprKind::Operator(name, operands) => {
            format!("({name} {})", operands.iter().map(tree).collect::<Vec<_>>().join(" "))
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn operators_bind_in_their_order() {
    for (text, expected) in [
        ("-a * b + c & d", "(& (+ (* (negate a) b) c) d)"),
        ("a - b - c || d", "(|| (- (- a b) c) d)"),
        ("a DIV b % c", "(% (div a b) c)"),
        ("a | b ^ c = d", "(= (^ (| a b) c) d)"),
        ("a != b IS NOT NULL", "(not (is_null (<> a b)))"),
        ("NOT a == b AND ! c OR d", "(or (and (not (= a b)) (not c)) d)"),
        ("a BETWEEN b AND c AND d AND e", "(and (between a b c) d e)"),
        ("a NOT IN (1, 2)", "(not (in a 1 2))"),
        ("a IS DISTINCT FROM b", "(not (<=> a b))"),
        ("a IS NOT DISTINCT FROM b", "(<=> a b)"),
        ("a REGEXP 'x'", "(rlike a x)"),
        ("a--1\n+ b # c\r+ /* ; */ d", "(+ (+ a b) d)"),
    ] {
        assert_eq!(tree(&item(text)), expected, "{text}");
    }
}

#[test]
fn numbers_and_names_that_start_with_digits_are_told_apart() {
    for number in ["1", "1L", "1.5f", "1.5D", "1.5bd", "1e3", "1E-3D", ".5", "5."] {
        assert!(matches!(item(number).kind, ExprKind::Number(text) if text == number), "{number}");
    }
    for (text, name) in
        [("1st", "1st"), ("1e", "1e"), ("s.5th", "5th"), ("`a ``b`", "a `b"), ("größe", "größe")]
    {
        assert!(matches!(item(text).kind, ExprKind::Column(_, it) if it.text == name), "{text}");
    }
    assert_eq!(refusal("SELECT 1.5x FROM s").message, "`1.5x` is not a number");
}

#[test]
fn strings_undo_their_escapes() {
    for (text, expected) in [
        (r#"'it''s "so"'"#, "it's \"so\""),
        (r#""a""b\"""#, "a\"b\""),
        (r"'\n\r\t\b\0\Z\\\''", "\n\r\t\u{8}\0\u{1a}\\'"),
        (r"'\u00e9\ud83d\ude00\001\101'", "é😀\u{1}A"),
        (r"'\%\_'", r"\%\_"),
        (r"r'\d+\'", r"\d+\"),
        (r"'\é\u12'", "éu12"),
    ] {
        assert_eq!(tree(&item(text)), expected, "{text}");
    }
    let mut warnings = Vec::new();
    parse(r"SELECT '\d', '\n', r'\d' FROM s", &mut warnings).unwrap();
    assert_eq!(warnings.iter().map(|it| it.span).collect::<Vec<_>>(), [Some(Span::new(7, 11))]);
    assert!(refusal(r"SELECT '\ud83d' FROM s").message.contains("surrogate"));
}

#[test]
fn all_but_thirteen_keywords_can_name_a_column() {
    let fits = |word: &&str| {
        let text = format!(
            "CREATE STREAM s ({word} INT); SELECT {word}, s.{word} + {word} AS {word} FROM s[ROWS 1 \
             PARTITION BY {word}] WHERE {word} IN ({word}) GROUP BY {word} ORDER BY {word} DESC"
        );
        parse(&text, &mut Vec::new()).is_ok()
    };
    let reserved: Vec<&str> =
        KEYWORDS.iter().map(|(word, _)| *word).filter(|it| !fits(it)).collect();
    assert_eq!(
        reserved.join(" "),
        "AND AS CASE DISTINCT FALSE FROM NOT NULL OR SELECT TRUE WHEN WHERE"
    );
    assert!(KEYWORDS.is_sorted_by_key(|(word, _)| word), "`Keyword::of` searches by halves");
}

#[test]
fn every_statement_parses() {
    let script = r#"
        CREATE INPUT STREAM s (k VARCHAR(9) METADATA 'key' COMMENT 'c', t LONG) COMMENT 'c'
            WATERMARK t DELAY 1 MINUTE 2 SECONDS SERDE CsvSerDe PROPERTIES (header = true)
            SOURCE 'a.B' PROPERTIES (kafka.max.in.flight = 5, "x" = -1.5, from = 10s) PARALLEL 2;
        CREATE OUTPUT STREAM o SINK ConsoleOutput PROPERTIES ();
        CREATE DATASOURCE d SOURCE RDBDataSource;
        FROM s INSERT INTO a SELECT k WHERE t > 0 INSERT INTO STREAM b SELECT * PARALLEL 2;
        SELECT * FROM s LEFT JOIN DATASOURCE d [SCHEMA (n INT), QUERY ("q", k, 1)] AS e;
        CREATE OPERATOR p LANGUAGE MULTILANG AS 'python3 b.py' INPUT (k STRING) OUTPUT (k STRING);
        INSERT INTO c USING OPERATOR p FROM s DISTRIBUTE BY k PARALLEL 2;
        CREATE FUNCTION f(x DOUBLE, text TEXT) AS (max(x) - min(x));
        CREATE FUNCTION g AS 'com.x.F' PROPERTIES (a = "b");
        CREATE FUNCTION h(DECIMAL(4, 2), INT) RETURNS INT LANGUAGE PROCESS AS 'python3 f.py';
        DROP FUNCTION IF EXISTS f; SHOW FUNCTIONS; SHOW FUNCTIONS EXTENDED f;
        ADD FILE 'a'; ADD JAR 'b'; SET stormcql.parallel.s-to-o = 2; GET "a.b";;
        EXPLAIN APPLICATION a 'p'; LOAD APPLICATION 'p'; SHOW APPLICATIONS 'a*';
        DROP APPLICATION IF EXISTS a; ACTIVE APPLICATION a; DEACTIVE APPLICATION `a-b`;
        REBALANCE APPLICATION a SET WORKER 2"#;
    assert_eq!(parse(script, &mut Vec::new()).map(|all| all.len()), Ok(24));
}

#[test]
fn submit_tells_force_from_a_name() {
    for (text, expected) in [
        ("", (false, None, None)),
        ("force", (true, None, None)),
        ("`force`", (false, Some("force"), None)),
        ("FORCE My_App 'p'", (true, Some("My_App"), Some("p"))),
    ] {
        let parsed = statement(&format!("SUBMIT APPLICATION {text}"));
        let Statement::Command(Command::Submit { force, name, path }) = parsed else {
            panic!("{text}")
        };
        let (name, path) = (name.map(|it| it.text), path.map(|it| it.text));
        assert_eq!((force, name.as_deref(), path.as_deref()), expected);
    }
}

#[test]
fn syntax_errors_say_what_was_expected() {
    for (text, message, help) in [
        (
            "SELECT k, v FORM s",
            "expected `,` or FROM, but found `s`",
            Some("did you mean FROM for `FORM`?"),
        ),
        ("SELEC k FROM s", "expected a statement", Some("did you mean SELECT for `SELEC`?")),
        ("SELECT k, FROM s", "expected an expression, but found `FROM`", None),
        ("SELECT k FROM s WHERE", "expected an expression, but found the end", None),
        (
            "CREATE STREAM s (case INT)",
            "expected a name",
            Some("if it is meant as a name, write it in backticks: `case`"),
        ),
        (
            "CREATE STREAM s (k INT) CREATE STREAM t",
            "found `CREATE`",
            Some("is a `;` missing before it?"),
        ),
        (
            "SELECT sum(v) OVER (ORDER BY t PARTITION BY k) FROM s",
            "found `PARTITION`",
            Some("PARTITION BY comes first, and then ORDER BY, or SORT BY and TRIGGER BY"),
        ),
        (
            "SELECT k FROM s x[ROWS 2 SLIDE]",
            "did not expect `[`",
            Some("in FROM the order is: stream (filter) [window] alias"),
        ),
        ("SELECT 'a FROM s", "this string is never closed", None),
        ("SELECT k /* FROM s", "this comment is never closed", None),
        ("SELECT “a” FROM s", "typographic quote", Some("strings take ' or \"")),
    ] {
        let error = refusal(text);
        assert_eq!(error.severity, Severity::Error(code::SYNTAX), "{text}");
        assert!(error.message.contains(message), "{text}: {}", error.message);
        assert_eq!(error.help.as_deref(), help, "{text}");
    }
}

#[test]
fn deep_nesting_of_every_kind_is_refused_by_name() {
    let nested =
        |open: &str, core: &str, close: &str| open.repeat(10_000) + core + &close.repeat(10_000);
    let expressions = [
        nested("(", "1", ")"),
        nested("abs(", "1", ")"),
        nested("a + ", "1", ""),
        nested("- ", "1", ""),
        nested("NOT ", "a", ""),
        nested("", "a", " IS NULL"),
        nested("CASE WHEN a THEN ", "1", " END"),
        nested("a AND (b OR ", "c", ")"),
    ];
    let selects = expressions.iter().map(|expr| format!("SELECT {expr} FROM s"));
    for text in selects.chain([nested("SELECT * FROM (", "SELECT * FROM s", ")")]) {
        assert!(refusal(&text).message.contains("limit of 256 levels"), "{}", &text[..40]);
    }
}
