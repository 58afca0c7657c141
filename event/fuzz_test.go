package event_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/event"
)

// A random pair of items never comes close to colliding, so the second is made
// from the first: the same text, cut into source, site, id and locale elsewhere.
func FuzzItemKeys(f *testing.F) {
	f.Add("docs046a39en-US", []byte{4, 4, 2}, []byte{4, 4, 3}, "")
	f.Add("a__b__content__1__en", []byte{1, 3, 16}, []byte{4, 0, 12}, "__")
	f.Add("a_5f_/é\xff", []byte{1, 1, 1}, []byte{2, 0, 3}, "_")
	f.Add("a"+strings.Repeat("/", 300), []byte{1, 200, 50}, []byte{1, 200, 51}, "_h")
	f.Fuzz(func(t *testing.T, text string, cuts, otherCuts []byte, separator string) {
		one, other := cutUp(text, cuts, ""), cutUp(text, otherCuts, separator)
		assert.Regexp(t, `^[A-Za-z0-9_-]{1,255}$`, one.key())
		assert.True(t, event.ValidKey(one.key()))
		assert.Equal(t, one.source == other.source, strings.HasPrefix(one.key(), event.KeyPrefix(other.source)))
		same := one.source == other.source && one.site == other.site && one.id == other.id && one.folded == other.folded
		assert.Equal(t, same, one.key() == other.key(), "%q and %q", one, other)
	})
}

type identity struct{ source, site, id, locale, folded string }

func (i identity) key() string {
	return (&event.Item{Kind: event.KindContent, ID: i.id, Locale: i.locale}).KeyIn(i.source, i.site)
}

// cutUp takes parts of some lengths off text, and drops a separator that follows one.
func cutUp(text string, lengths []byte, separator string) identity {
	var parts [3]string
	for n, length := range lengths[:min(len(lengths), len(parts))] {
		end := min(int(length), len(text))
		if n == 0 {
			end = min(end, 63) // The config allows no longer name.
		}
		parts[n], text = text[:end], strings.TrimPrefix(text[end:], separator)
	}
	return identity{parts[0], parts[1], parts[2], text, strings.ToLower(text)}
}
