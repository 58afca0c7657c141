package config

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

const mask = "[secret]"

// Secret is text that masks itself wherever it is printed, logged or encoded.
type Secret string

// Reveal returns the text, for the one place that has to send or compare it.
func (s Secret) Reveal() string { return string(s) }

// Matches compares in a time that tells nothing of the secret, its length included.
// Nothing matches an empty secret.
func (s Secret) Matches(offered string) bool {
	own, other := sha256.Sum256([]byte(s)), sha256.Sum256([]byte(offered))
	return subtle.ConstantTimeCompare(own[:], other[:]) == 1 && s != ""
}

func (Secret) String() string { return mask }

// GoString masks the secret under %#v.
func (Secret) GoString() string { return mask }

// LogValue masks the secret in logs.
func (Secret) LogValue() slog.Value { return slog.StringValue(mask) }

// MarshalText masks the secret in JSON and YAML.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

// URL is an http or https address. All but its origin is masked, since a
// hook's path is often its only credential.
type URL struct {
	// A function, because fmt prints unexported data that it reaches by reflection.
	parsed func() url.URL
}

// ParseURL checks an address. Its errors do not quote it.
func ParseURL(text string) (URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return URL{}, errors.New("must be a full address that starts with https:// or http://")
	}
	return URL{parsed: func() url.URL { return *parsed }}, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *URL) UnmarshalText(text []byte) (err error) {
	*u, err = ParseURL(string(text))
	return err
}

// IsZero reports whether no address was given.
func (u URL) IsZero() bool { return u.parsed == nil }

// Reveal returns a copy of the whole address.
func (u URL) Reveal() *url.URL {
	if u.IsZero() {
		return &url.URL{}
	}
	return new(u.parsed())
}

// String returns the scheme and host.
func (u URL) String() string {
	whole := u.Reveal()
	return (&url.URL{Scheme: whole.Scheme, Host: whole.Host}).String()
}

// MarshalText gives the masked form.
func (u URL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// Rate is a number of calls in a period, written "10/s", "100/m" or "300/10s".
// The zero Rate is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

// UnmarshalText implements encoding.TextUnmarshaler. A bare number is per second.
func (r *Rate) UnmarshalText(text []byte) error {
	count, period, found := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "/")
	if !found {
		period = "s"
	}
	if period != "" && (period[0] < '0' || period[0] > '9') {
		period = "1" + period
	}
	calls, countErr := strconv.Atoi(count)
	per, periodErr := ParseDuration(period)
	if countErr != nil || periodErr != nil || calls < 1 || per <= 0 {
		return errors.New("must be a count and a period, such as 10/s, 100/m or 300/10s")
	}
	*r = Rate{Count: calls, Per: per}
	return nil
}

// ParseDuration reads Go's durations, and days and weeks, such as "30d".
func ParseDuration(text string) (time.Duration, error) {
	duration, err := str2duration.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || duration < 0 {
		return 0, errors.New("must be a number with a unit, such as 500ms, 30s, 5m, 72h or 30d")
	}
	return duration, nil
}

// Tree is a value whose shape the user chooses, such as a `body` mapping. One
// of Fields, Items and Scalar is set; none for null.
type Tree struct {
	Fields []TreeField
	Items  []Tree
	Scalar *string
	// Expanded says that Scalar holds a variable's value, which no error may quote.
	Expanded bool
	// Empty is "{}" or "[]" for a mapping or list with nothing in it.
	Empty string

	at location
}

// TreeField is one key of a Tree, in the file's order.
type TreeField struct {
	Name  string
	Value Tree
}

// Errorf returns an error that names the value's line and key.
func (t Tree) Errorf(format string, args ...any) error {
	return t.at.errorf(format, args...)
}
