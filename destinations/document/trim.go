package document

import (
	"bytes"
	"regexp"
	"sort"
	"unicode/utf8"
)

// shortestCut keeps names, slugs and tags whole, however long the rest is.
const shortestCut = 64

// address matches text that would point elsewhere if it were cut.
var address = regexp.MustCompile(`^(https?://|/)\S*$`)

// span is the inside of a JSON string.
type span struct{ start, end int }

// trim cuts the longest texts of compact JSON to a common length, the greatest
// at which the whole fits. It returns more than maxBytes if no length does.
func trim(encoded []byte, maxBytes int) []byte {
	excess := len(encoded) - maxBytes
	if excess <= 0 {
		return encoded
	}
	texts := textsIn(encoded)
	length := max(shortestCut, sort.Search(len(encoded), func(length int) bool {
		saved := 0
		for _, text := range texts {
			saved += max(0, text.end-text.start-length)
		}
		return saved < excess
	})-1)
	var trimmed []byte
	copied := 0
	for _, text := range texts {
		if text.end-text.start > length {
			trimmed = append(trimmed, encoded[copied:text.start+boundary(encoded[text.start:text.end], length)]...)
			copied = text.end
		}
	}
	return append(trimmed, encoded[copied:]...)
}

// textsIn finds the strings that may be cut: not keys, and not addresses.
func textsIn(encoded []byte) []span {
	var texts []span
	for at := 0; at < len(encoded); at++ {
		if encoded[at] != '"' {
			continue
		}
		start := at + 1
		for at = start; encoded[at] != '"'; at++ {
			if encoded[at] == '\\' {
				at++
			}
		}
		if encoded[at+1] != ':' && !address.Match(encoded[start:at]) {
			texts = append(texts, span{start, at})
		}
	}
	return texts
}

// boundary returns the last place within length that splits no character and no escape.
func boundary(text []byte, length int) int {
	for at := 0; ; {
		_, size := utf8.DecodeRune(text[at:])
		if bytes.HasPrefix(text[at:], []byte(`\u`)) {
			size = len(`\u0000`)
		} else if text[at] == '\\' {
			size = len(`\n`)
		}
		if at+size > length {
			return at
		}
		at += size
	}
}
