//! Cuts a text into words. Stored models depend on these rules.
//!
//! A word is a run of letters and digits, in lower case. In scripts that use no spaces each
//! character is one. Two neighbouring words, with a space between, count as a word too.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::dictionary::Dictionary;

/// Longer runs, such as encoded data, are cut off.
const MAX_WORD_BYTES: usize = 64;

/// Scratch that is reused from text to text.
#[derive(Default)]
pub(crate) struct Tokenizer {
    /// The last word, a space, and the word being read.
    pair: String,
    indices: Vec<u16>,
}

/// The text in Unicode's form C, where an accent typed apart from its letter is part of that letter.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    match text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        true => text.into(),
        false => text.nfc().collect(),
    }
}

fn stands_alone(letter: char) -> bool {
    // Thai to Burmese, Khmer, kana, and the blocks of Chinese characters.
    matches!(u32::from(letter), 0xe00..=0x109f | 0x1780..=0x17ff | 0x3040..=0x9fff | 0x20000..=0x323af)
}

impl Tokenizer {
    pub fn for_each_word(&mut self, text: &str, mut visit: impl FnMut(&str)) {
        let (pair, mut start) = (&mut self.pair, 0);
        pair.clear();
        let mut end_word = |pair: &mut String, start: &mut usize| {
            if pair.len() > *start {
                visit(&pair[*start..]);
                if *start > 0 {
                    visit(pair);
                }
                pair.drain(..*start);
                pair.push(' ');
                *start = pair.len();
            }
        };
        for letter in text.chars() {
            if letter.is_ascii_alphanumeric() && pair.len() - start < MAX_WORD_BYTES {
                pair.push(letter.to_ascii_lowercase());
            } else if !letter.is_alphanumeric() {
                end_word(pair, &mut start);
            } else if stands_alone(letter) {
                end_word(pair, &mut start);
                pair.push(letter);
                end_word(pair, &mut start);
            } else if pair.len() - start < MAX_WORD_BYTES {
                pair.extend(letter.to_lowercase());
            }
        }
        end_word(pair, &mut start);
    }

    /// The indices of the text's different words in `vocabulary`, ascending.
    pub fn known_words(&mut self, text: &str, vocabulary: &Dictionary) -> &[u16] {
        let mut indices = std::mem::take(&mut self.indices);
        indices.clear();
        self.for_each_word(text, |word| {
            indices.extend(vocabulary.find(word).and_then(|index| u16::try_from(index).ok()));
        });
        indices.sort_unstable();
        indices.dedup();
        self.indices = indices;
        &self.indices
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_their_pairs_come_in_lower_case() {
        let mut words = Vec::new();
        Tokenizer::default()
            .for_each_word(" Très  BON-x2 很好", |word| words.push(word.to_owned()));
        let expected = "très,bon,très bon,x2,bon x2,很,x2 很,好,很 好";
        assert_eq!(words.join(","), expected);
    }
}
