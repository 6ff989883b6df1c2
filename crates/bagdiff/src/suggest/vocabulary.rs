//! Words whose meaning a short list cannot reveal: abbreviations, and words that many names share.

use foldhash::HashMap;

use crate::unicode;

/// Groups of spellings of one word, the full one first.
const ABBREVIATIONS: &str = "limited ltd, incorporated inc, corporation corp, company co, brothers bros, \
    international intl, manufacturing mfg, management mgmt, department dept, association assn, services svcs, \
    group grp, holdings hldgs, national natl, government govt, proprietary pty, private pvt, center centre ctr, \
    road rd, avenue ave, boulevard blvd, highway hwy, apartment apt, building bldg, mount mt, junior jr, senior sr, \
    주식회사 주";

/// Other legal forms, and words that describe an organization without identifying it.
const GENERIC_WORDS: &str = "and the of llc llp lp plc gmbh ag sa sarl srl spa bv nv ab oy kg sons partners \
    associates capital investments ventures enterprises industries industrial trading traders solutions systems \
    technologies technology consulting consultants logistics transport freight supplies supply products properties \
    construction engineering financial finance insurance bank trust fund foundation global energy media \
    communications development resources medical healthcare foods retail wholesale motors marine \
    university college school institute hospital club society 유한회사";

/// The known words, by their normalized symbols.
pub struct Vocabulary {
    /// For each word, its full spelling.
    words: HashMap<Vec<char>, Vec<char>>,
}

impl Vocabulary {
    pub fn new() -> Self {
        let to_symbols = |word: &str| unicode::normalize_nfd(word).chars().collect::<Vec<_>>();
        let mut words = HashMap::default();
        for group in ABBREVIATIONS.split(", ").chain(GENERIC_WORDS.split(' ')) {
            let spellings: Vec<_> = group.split(' ').map(to_symbols).collect();
            words.extend(spellings.iter().map(|spelling| (spelling.clone(), spellings[0].clone())));
        }
        Self { words }
    }

    /// Returns the full spelling of `word`, if it is an abbreviation or a generic word.
    pub fn find_generic_word(&self, word: &[char]) -> Option<&[char]> {
        self.words.get(word).map(Vec::as_slice)
    }
}
