package memory

import (
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// Terms are stored, so a change to how text becomes terms hides the entries
// that were indexed before it, unless every back end migrates them.

type purpose int

const (
	forIndex purpose = iota
	forQuery
)

// maxWord is how many characters of a word count: all of a SHA-256 in hex.
const maxWord = 64

// terms returns the sorted, distinct stems of a text's words, less stop words.
func terms(text string, use purpose) []string {
	var words []string
	for runes := []rune(unaccented(text)); len(runes) > 0; {
		class := classOf(runes[0])
		n := 1
		for n < len(runes) && (classOf(runes[n]) == class || class != separator && unicode.IsMark(runes[n])) {
			n++
		}
		switch class {
		case spaced:
			words = appendIdentifier(words, runes[:n])
		case unspaced:
			words = appendPairs(words, runes[:n], use)
		}
		runes = runes[n:]
	}
	var stems []string
	env := snowballstem.NewEnv("")
	for _, word := range set(words) {
		if word != "" && !stopWords()[word] {
			env.SetCurrent(word)
			english.Stem(env)
			stems = append(stems, env.Current())
		}
	}
	return set(stems)
}

// unaccented makes "café" and "ｃａｆｅ" into "cafe". The marks of other
// scripts, which make different words, stay.
func unaccented(text string) string {
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36f || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(validText(text))))
}

type class int

const (
	separator class = iota
	spaced          // part of a word that a separator ends
	unspaced        // of a script that does not mark where words end
)

func classOf(r rune) class {
	switch {
	case r != '_' && !unicode.IsLetter(r) && !unicode.IsNumber(r):
		return separator
	case r > unicode.MaxLatin1 && (r == 'ー' || unicode.In(r, unspacedScripts...)):
		return unspaced
	}
	return spaced
}

// Korean has spaces, but joins its particles to the word before them.
var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// appendIdentifier appends a word's parts and the parts joined, so that
// parseHTTPHeader, parse_http_header and "HTTP header" find each other.
func appendIdentifier(words []string, word []rune) []string {
	first := len(words)
	start := 0
	for i, r := range word {
		if r == '_' {
			words = append(words, folded(word[start:i]))
			start = i + 1
		} else if startsHump(word, i) {
			words = append(words, folded(word[start:i]))
			start = i
		}
	}
	words = append(words, folded(word[start:]))
	if start == 0 {
		return words
	}
	return append(words, folded([]rune(strings.Join(words[first:], ""))))
}

func startsHump(word []rune, i int) bool {
	if i == 0 || !unicode.IsUpper(word[i]) {
		return false
	}
	// After capitals it takes two small letters, or "URLs" would end in "Ls".
	return unicode.IsLower(word[i-1]) || i+2 < len(word) && unicode.IsLower(word[i+1]) && unicode.IsLower(word[i+2])
}

func folded(word []rune) string {
	// By way of upper case, since Greek has two small sigmas.
	fold := func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }
	return strings.Map(fold, string(word[:min(len(word), maxWord)]))
}

// appendPairs appends each two neighbouring characters, which finds words with
// no dictionary. A lone character is too common to match by, unless the
// query has no other.
func appendPairs(words []string, run []rune, use purpose) []string {
	for i, r := range run {
		if len(run) == 1 || use == forIndex && unicode.Is(unicode.Han, r) {
			words = append(words, string(r))
		}
		if i > 0 {
			words = append(words, string(run[i-1:i+1]))
		}
	}
	return words
}
