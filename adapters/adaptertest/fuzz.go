package adaptertest

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/adapters"
)

// FuzzParse checks that no body breaks Parse or yields a malformed event.
func FuzzParse(f *testing.F, kind adapters.Type) {
	source := New(f, kind, "")
	for _, body := range Fixtures(f) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if delivery, err := source.Parse(nil, body); err == nil {
			checkDelivery(t, delivery)
		}
	})
}

// FuzzHeader checks that no value of a header makes a stranger's request pass.
func FuzzHeader(f *testing.F, kind adapters.Type, header string, seeds ...string) {
	source, stranger := New(f, kind, ""), New(f, kind, "")
	for _, at := range []time.Time{now, time.Unix(math.MaxInt64, 0), time.Unix(-1, 0)} {
		value := signed(f, stranger, at).Header.Get(header)
		seeds = append(seeds, value, value[:len(value)/2], strings.Repeat(value+" ,", 3))
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		request := signed(t, stranger, now)
		request.Header.Set(header, value)
		assert.Contains(t, []adapters.Cause{adapters.MissingSignature, adapters.WrongSignature}, CauseOf(t, source.Verify(request)))
	})
}
