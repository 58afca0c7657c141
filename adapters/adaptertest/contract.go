package adaptertest

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
)

// Suite describes an adapter to the contract suite.
type Suite struct {
	Type adapters.Type
	// Fixtures has what each body in testdata means, apart from Raw and Identity.
	Fixtures map[string]adapters.Delivery
}

// now is the gateway's clock, which is not on a whole second.
var now = time.Unix(1_800_000_000, 900_000_000)

// Run runs the suite.
func (s Suite) Run(t *testing.T) {
	t.Helper()
	t.Run("signatures", s.signatures)
	t.Run("clock drift", s.clockDrift)
	t.Run("fixtures", s.fixtures)
	t.Run("unreadable bodies", s.unreadable)
	t.Run("samples", s.samples)
	t.Run("config", s.config)
}

func signed(tb testing.TB, source adapters.Source, at time.Time) adapters.Request {
	tb.Helper()
	// The event is old, as on a late retry: only the signature's time has to be fresh.
	body, err := source.Sample(adapters.Sample{Time: now.Add(-12 * time.Hour)})
	require.NoError(tb, err)
	request, err := source.Sign(body, "2516140263959328992.1d67def1", at)
	require.NoError(tb, err)
	request.Time = now
	return request
}

// CauseOf returns why Verify refused; "" if it did not.
func CauseOf(tb testing.TB, err error) adapters.Cause {
	tb.Helper()
	if refusal, ok := errors.AsType[*adapters.Refusal](err); ok {
		return refusal.Cause
	}
	require.NoError(tb, err, "Verify's error is a *Refusal")
	return ""
}

func (s Suite) signatures(t *testing.T) {
	old, current := s.Type.SampleSecret(), s.Type.SampleSecret()
	gateway := WithSecrets(t, s.Type, current, old)
	for _, secret := range []string{old, current} {
		assert.NoError(t, gateway.Verify(signed(t, WithSecrets(t, s.Type, secret), now)))
	}
	stranger := New(t, s.Type, "")
	for name, c := range map[string]struct {
		change func(*adapters.Request)
		cause  adapters.Cause
	}{
		"no headers":     {func(r *adapters.Request) { r.Header = http.Header{} }, adapters.MissingSignature},
		"changed body":   {func(r *adapters.Request) { r.Body = append(r.Body, ' ') }, adapters.WrongSignature},
		"another secret": {func(r *adapters.Request) { *r = signed(t, stranger, now) }, adapters.WrongSignature},
		"a token too":    {func(r *adapters.Request) { r.Token = "0123456789abcdef" }, adapters.WrongToken},
		"a stranger is not told of our clock": {
			func(r *adapters.Request) { *r = signed(t, stranger, now.Add(time.Hour)) }, adapters.WrongSignature,
		},
		"changed time": {func(r *adapters.Request) {
			for _, values := range r.Header {
				values[0] = strings.Replace(values[0], fmt.Sprint(now.Unix()), fmt.Sprint(now.Unix()+1), 1)
			}
		}, adapters.WrongSignature},
	} {
		request := signed(t, gateway, now)
		c.change(&request)
		assert.Equal(t, c.cause, CauseOf(t, gateway.Verify(request)), name)
	}
}

func (s Suite) clockDrift(t *testing.T) {
	source := New(t, s.Type, "")
	for _, seconds := range []time.Duration{20, -299, 300, -300} {
		assert.NoError(t, source.Verify(signed(t, source, now.Add(seconds*time.Second))))
	}
	for seconds, offset := range map[time.Duration]string{301: "5m1s ahead", -301: "5m1s behind"} {
		err := source.Verify(signed(t, source, now.Add(seconds*time.Second)))
		assert.Equal(t, adapters.ClockOffset, CauseOf(t, err))
		assert.ErrorContains(t, err, offset)
	}
}

func (s Suite) fixtures(t *testing.T) {
	source, bodies := New(t, s.Type, ""), Fixtures(t)
	require.Len(t, s.Fixtures, len(bodies))
	var identities []string
	for name, body := range bodies {
		delivery, err := source.Parse(nil, body)
		require.NoError(t, err, name)
		checkDelivery(t, delivery)
		assert.JSONEq(t, string(body), string(delivery.Event.Raw), name)
		assert.False(t, delivery.Identity != "" && slices.Contains(identities, delivery.Identity), "%s shares its identity", name)
		identities = append(identities, delivery.Identity)

		// As a later release of the CMS, or a file saved on Windows, would have it.
		changed := "\uFEFF" + strings.ReplaceAll(strings.Replace(string(body), "{", "{\"new\": {\"a\": [1, \"\xff\"]},", 1), "\n", "\r\n")
		again, err := source.Parse(nil, []byte(changed))
		require.NoError(t, err, name)
		checkDelivery(t, again)
		delivery.Event.Raw, again.Event.Raw = nil, nil
		assert.Equal(t, delivery, again, name)

		delivery.Identity = ""
		assert.Equal(t, s.Fixtures[name], delivery, name)
	}
}

func (s Suite) unreadable(t *testing.T) {
	source := New(t, s.Type, "")
	sample := signed(t, source, now).Body
	deep := `{"deep":` + strings.Repeat("[", 50_000) + strings.Repeat("]", 50_000) + ","
	for _, body := range [][]byte{
		nil, []byte(" "), []byte("null"), []byte("[]"), []byte("{}"), []byte("a=b"),
		sample[:len(sample)-1], slices.Concat(sample, sample), bytes.Replace(sample, []byte("{"), []byte(deep), 1),
	} {
		_, err := source.Parse(nil, body)
		assert.Error(t, err, "%.40s", body)
	}
}

func (s Suite) samples(t *testing.T) {
	source, at := New(t, s.Type, ""), now.UTC()
	for _, fixture := range s.Fixtures {
		if fixture.Event.Type == event.Unknown {
			continue
		}
		body, err := source.Sample(adapters.Sample{Type: fixture.Event.Type, Item: event.Item{ID: "7", Collection: "news"}, Time: at})
		require.NoError(t, err)
		delivery, err := source.Parse(nil, body)
		require.NoError(t, err)
		assert.Equal(t, fixture.Event.Type, delivery.Event.Type)
		if item := delivery.Event.Item; item != nil {
			assert.Equal(t, []any{"7", "news", at}, []any{item.ID, item.Collection, delivery.Event.OccurredAt})
		}
	}
	for _, impossible := range []adapters.Sample{{Type: event.Unknown}, {Item: event.Item{ID: "0"}}} {
		_, err := source.Sample(impossible)
		assert.Error(t, err)
	}
}

func (s Suite) config(t *testing.T) {
	_, err := Load(s.Type, "")
	assert.ErrorContains(t, err, "secrets: is required", "there is no unauthenticated mode")
	_, err = Load(s.Type, fmt.Sprintf("secrets: [%q], secert: x", s.Type.SampleSecret()))
	assert.ErrorContains(t, err, "unknown key")

	starter := s.Type.Starter
	t.Setenv(starter.Variable, s.Type.SampleSecret())
	_, err = load(s.Type, "sources:\n  "+starter.Name+":\n    "+strings.Join(starter.YAML, "\n    "))
	assert.NoError(t, err)
	steps := strings.Join(starter.Steps("https://hooks.example.com/hooks/x"), "\n")
	assert.Regexp(t, `(?s)https://hooks\.example\.com/hooks/x.*`+starter.Variable, steps, "the secret exists only once the URL is registered")
}
