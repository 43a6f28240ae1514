//! The part of Starlark that rule files use: calls, strings, lists, `+`, variables and `for`.
//! Anything else is an error, since a rule could hide in it.

use std::collections::HashMap;

use askfirst_policy::problem_at;

const MAX_NESTING: usize = 16;

/// How many bytes the variables and loops of a file may come to.
const BUDGET: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Text(String),
    List(Vec<Value>),
}

impl Value {
    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::List(items) => items.iter().map(Self::size).sum(),
            }
    }

    fn depth(&self) -> usize {
        let Self::List(items) = self else { return 0 };
        1 + items.iter().map(Self::depth).max().unwrap_or(0)
    }
}

pub(super) struct Call<'a> {
    pub(super) function: &'a str,
    pub(super) offset: usize,
    arguments: Vec<(Option<&'a str>, Value)>,
}

impl Call<'_> {
    pub(super) fn argument(&self, position: usize, name: &str) -> Option<&Value> {
        let named = self.arguments.iter().find(|(own, _)| *own == Some(name));
        named.or(self.arguments.get(position).filter(|(own, _)| own.is_none())).map(|(_, it)| it)
    }
}

pub(super) fn calls(text: &str) -> Result<Vec<Call<'_>>, String> {
    let mut reader =
        Reader { text, rest: text, variables: HashMap::new(), calls: Vec::new(), budget: BUDGET };
    match reader.block(0, 0) {
        Some(()) => Ok(reader.calls),
        None => Err(problem_at(
            text,
            reader.offset(),
            "askfirst reads calls, strings, lists, variables and `for`, and this is none of them or too much",
        )),
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    variables: HashMap<&'a str, Value>,
    calls: Vec<Call<'a>>,
    budget: usize,
}

impl<'a> Reader<'a> {
    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.budget.checked_sub(bytes).map(|left| self.budget = left)
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
    }

    fn take(&mut self, token: &str) -> Option<()> {
        self.skip_blanks();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest)
    }

    fn name(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        let end = self.rest.find(|it: char| !it.is_alphanumeric() && it != '_');
        let (name, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        (!name.is_empty()).then_some(name)
    }

    /// The column of what comes next. `None` at the end.
    fn column(&mut self) -> Option<usize> {
        self.skip_blanks();
        let before = self.text[..self.offset()].bytes().rev().take(256);
        (!self.rest.is_empty()).then(|| before.take_while(|it| *it != b'\n').count())
    }

    /// The statements that are indented by `indent` or more.
    fn block(&mut self, indent: usize, depth: usize) -> Option<()> {
        while let Some(column) = self.column().filter(|column| *column >= indent) {
            let offset = self.offset();
            if self.rest.starts_with(['"', '\'']) {
                self.string()?;
                continue;
            }
            match self.name()? {
                "for" if depth < MAX_NESTING => self.repeat(column, depth)?,
                name if self.take("=").is_some() => {
                    let value = self.value(0)?;
                    self.variables.insert(name, value);
                }
                function => {
                    self.take("(")?;
                    let arguments = self.items(")", Self::argument)?;
                    self.calls.push(Call { function, offset, arguments });
                }
            }
        }
        Some(())
    }

    fn repeat(&mut self, column: usize, depth: usize) -> Option<()> {
        let name = self.name()?;
        self.take("in")?;
        let Value::List(values) = self.value(0)? else { return None };
        self.take(":").filter(|()| !values.is_empty())?;
        let body = self.rest;
        for value in values {
            self.variables.insert(name, value);
            self.rest = body;
            self.block(column + 1, depth + 1)?;
            self.spend(body.len() - self.rest.len() + 1)?;
        }
        Some(())
    }

    fn argument(&mut self) -> Option<(Option<&'a str>, Value)> {
        let start = self.rest;
        let name = self.name().filter(|_| self.take("=").is_some());
        if name.is_none() {
            self.rest = start;
        }
        Some((name, self.value(0)?))
    }

    fn items<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while self.take(end).is_none() {
            items.push(item(self)?);
            if self.take(",").is_none() {
                return self.take(end).map(|()| items);
            }
        }
        Some(items)
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let mut value = self.term(depth)?;
        while self.take("+").is_some() {
            match (&mut value, self.term(depth)?) {
                (Value::Text(text), Value::Text(more)) => text.push_str(&more),
                (Value::List(items), Value::List(more)) => items.extend(more),
                _ => return None,
            }
        }
        Some(value)
    }

    fn term(&mut self, depth: usize) -> Option<Value> {
        if self.take("[").is_some() {
            (depth < MAX_NESTING).then_some(())?;
            return self.items("]", |reader| reader.value(depth + 1)).map(Value::List);
        }
        if self.rest.starts_with(['"', '\'']) {
            return self.string().map(Value::Text);
        }
        let name = self.name()?;
        let value =
            self.variables.get(name).filter(|it| depth + it.depth() <= MAX_NESTING)?.clone();
        self.spend(value.size()).map(|()| value)
    }

    fn string(&mut self) -> Option<String> {
        let quote =
            ["\"\"\"", "'''", "\"", "'"].into_iter().find(|it| self.rest.starts_with(it))?;
        let (mut text, mut characters) = (String::new(), self.rest[quote.len()..].chars());
        while !characters.as_str().starts_with(quote) {
            match characters.next()? {
                '\\' => match characters.next()? {
                    'n' => text.push('\n'),
                    't' => text.push('\t'),
                    'r' => text.push('\r'),
                    escaped @ ('\\' | '"' | '\'') => text.push(escaped),
                    'u' => {
                        let (digits, rest) = characters.as_str().split_at_checked(4)?;
                        text.push(char::from_u32(u32::from_str_radix(digits, 16).ok()?)?);
                        characters = rest.chars();
                    }
                    'x' | 'U' | '0'..='7' => return None,
                    other => text.extend(['\\', other]),
                },
                character => text.push(character),
            }
        }
        self.rest = &characters.as_str()[quote.len()..];
        Some(text)
    }
}
