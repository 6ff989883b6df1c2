//! Separates an amount from its currency symbol and its sign: `$1,200.50`, `(18.40)`, `42,10-`, `-5 €`.

/// The currency symbols and codes that are recognized, the most frequent first.
pub(crate) const SYMBOLS: [&str; 48] = [
    "$", "€", "£", "¥", "₩", "₹", "₽", "₺", "₫", "₪", "₱", "฿", "₴", "₦", "원", "円", "元", "zł", "Kč", "kr",
    "US$", "R$", "A$", "C$", "S$", "AU$", "CA$", "HK$", "NZ$", "NT$", "MX$", "USD", "EUR", "GBP", "JPY",
    "CHF", "CAD", "AUD", "NZD", "CNY", "KRW", "INR", "SEK", "NOK", "DKK", "PLN", "BRL", "MXN",
];

pub(crate) struct Amount<'a> {
    /// The text from the first digit or decimal mark to the last digit.
    pub number: &'a [u8],
    /// An index into [`SYMBOLS`].
    pub symbol_index: Option<usize>,
    pub is_negative: bool,
}

/// The text on one side of a number.
#[derive(Default)]
struct Affix {
    symbol_index: Option<usize>,
    minus_count: usize,
    plus_count: usize,
    bracket_count: usize,
}

impl Affix {
    /// Parses signs, spaces and `bracket`s around at most one symbol.
    #[inline(always)]
    fn parse(mut text: &[u8], bracket: u8) -> Option<Self> {
        let mut affix = Self::default();
        while let [first, rest @ ..] = text {
            text = match text {
                // U+2212 is the minus sign, and U+00A0 and U+202F are no-break spaces.
                [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => {
                    affix.minus_count += 1;
                    rest
                }
                [b' ', rest @ ..] | [0xc2, 0xa0, rest @ ..] | [0xe2, 0x80, 0xaf, rest @ ..] => rest,
                _ if *first == b'+' || *first == bracket => {
                    *if *first == bracket { &mut affix.bracket_count } else { &mut affix.plus_count } += 1;
                    rest
                }
                _ if affix.symbol_index.is_some() => return None,
                _ => {
                    let is_prefix =
                        |symbol: &&str| symbol.as_bytes()[0] == *first && text.starts_with(symbol.as_bytes());
                    let index = SYMBOLS.iter().position(is_prefix)?;
                    affix.symbol_index = Some(index);
                    &text[SYMBOLS[index].len()..]
                }
            };
        }
        Some(affix)
    }
}

/// Splits `text` if it has a currency symbol, brackets or a trailing minus sign around its digits.
#[inline]
pub(crate) fn split_amount(text: &[u8]) -> Option<Amount<'_>> {
    let start = text.iter().position(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))?;
    let end = 1 + text.iter().rposition(u8::is_ascii_digit)?;
    let (prefix, suffix) = (Affix::parse(&text[..start], b'(')?, Affix::parse(&text[end..], b')')?);
    let (symbol_index, negation_count) = (
        prefix.symbol_index.xor(suffix.symbol_index),
        prefix.minus_count + suffix.minus_count + prefix.bracket_count,
    );
    let is_valid = prefix.bracket_count == suffix.bracket_count
        && negation_count + prefix.plus_count <= 1
        && suffix.plus_count == 0
        && prefix.symbol_index.and(suffix.symbol_index).is_none();
    let has_notation = symbol_index.is_some() || suffix.bracket_count + suffix.minus_count > 0;
    (is_valid && has_notation).then(|| Amount {
        number: &text[start..end],
        symbol_index,
        is_negative: negation_count > 0,
    })
}
