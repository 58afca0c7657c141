package event

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Kind tells content items from pages, whose ids overlap.
type Kind string

// The kinds of item.
const (
	KindContent Kind = "content"
	KindPage    Kind = "page"
)

// Item is the thing that an event is about. Source, site, Kind, ID and Locale
// identify it; the other fields can change.
type Item struct {
	Key        string `json:"key"`
	Kind       Kind   `json:"kind"`
	ID         string `json:"id"`
	Locale     string `json:"locale"`
	Collection string `json:"collection"`
	Version    int64  `json:"version"`
	Slug       string `json:"slug"`
	Title      string `json:"title"`
	URL        string `json:"url"`
}

// Inherit fills the item's empty descriptive fields from what was known of it.
func (i *Item) Inherit(known *Item) {
	i.Collection = cmp.Or(i.Collection, known.Collection)
	i.Slug = cmp.Or(i.Slug, known.Slug)
	i.Title = cmp.Or(i.Title, known.Title)
	i.URL = cmp.Or(i.URL, known.URL)
}

const (
	keySeparator = "__"
	// MaxKeyLength is well inside every search engine's limit on ids.
	MaxKeyLength = 255
)

// KeyIn returns the item's key within a source and site, such as
// "docs__046a1a87__content__39__en-us". Different items never share a key, and
// a key holds only A-Z, a-z, 0-9, "_" and "-".
func (i *Item) KeyIn(source, site string) string {
	parts := []string{source, site, string(i.Kind), i.ID}
	if i.Locale != "" {
		parts = append(parts, strings.ToLower(i.Locale))
	}
	for n, part := range parts {
		parts[n] = escapeKeyPart(part)
	}
	key := strings.Join(parts, keySeparator)
	if len(key) <= MaxKeyLength {
		return key
	}
	// "_h" is neither a separator nor an escape, so no unshortened key looks like this.
	sum := sha256.Sum256([]byte(key))
	return KeyPrefix(source) + "_h" + hex.EncodeToString(sum[:16])
}

// KeyPrefix returns what every key of a source, and no other key, starts with.
func KeyPrefix(source string) string {
	return escapeKeyPart(source) + keySeparator
}

// ValidKey reports whether key is safe to hand to a search engine as an id.
func ValidKey(key string) bool {
	return key != "" && len(key) <= MaxKeyLength &&
		!strings.ContainsFunc(key, func(r rune) bool { return r != '_' && needsEscape(r) })
}

func needsEscape(r rune) bool {
	return r != '-' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}

// escapeKeyPart writes each other byte as "_" and two hex digits.
func escapeKeyPart(part string) string {
	if !strings.ContainsFunc(part, needsEscape) {
		return part
	}
	var escaped []byte
	for _, b := range []byte(part) {
		if needsEscape(rune(b)) {
			escaped = hex.AppendEncode(append(escaped, '_'), []byte{b})
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}
