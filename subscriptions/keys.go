package subscriptions

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/store"
)

// Key lets its holder subscribe to the events of some sources.
type Key struct {
	Name          string    `json:"name"`
	Sources       []string  `json:"sources"`
	CreatedAt     time.Time `json:"created_at"`
	Subscriptions int       `json:"subscriptions"`

	id int64
}

// NewKey is a key with its token, which is shown only this once.
type NewKey struct {
	Key
	Token string `json:"token"`
}

type keyRow struct {
	Key
	sources   asJSON[[]string]
	createdAt store.Time
}

func (r *keyRow) columns() []any {
	return []any{&r.id, &r.Name, &r.sources, &r.createdAt, &r.Subscriptions}
}

func (r keyRow) key() Key {
	r.Sources, r.CreatedAt = r.sources.value, store.TimeFrom(r.createdAt)
	return r.Key
}

const selectKeys = `SELECT k.id, k.name, k.sources, k.created_at, (SELECT count(*)` + fromLive + `WHERE s.key = k.id) FROM subscription_keys k `

var keyName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

func hashOf(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

func folded(names []string) []string {
	lower := make([]string, len(names))
	for n, name := range names {
		lower[n] = strings.ToLower(strings.TrimSpace(name))
	}
	slices.Sort(lower)
	return slices.Compact(lower)
}

// CreateKey makes a key that is scoped to some sources. Only its hash is stored.
func (s *Service) CreateKey(ctx context.Context, name string, sources []string) (NewKey, error) {
	created := NewKey{
		Key:   Key{Name: strings.ToLower(name), Sources: folded(sources), CreatedAt: time.Now().UTC()},
		Token: "cgk_" + rand.Text(),
	}
	if err := s.checkKey(created.Key); err != nil {
		return NewKey{}, err
	}
	var added int64
	err := s.db.Write(ctx, func(tx *store.Tx) (err error) {
		added, err = tx.Change(`INSERT INTO subscription_keys (name, hash, sources, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			created.Name, hashOf(created.Token), asJSON[[]string]{created.Sources}, store.TimeOf(created.CreatedAt))
		return err
	})
	if err == nil && added == 0 {
		err = invalid("name", fmt.Errorf("a key is already named %q; revoke it, or choose another name", created.Name))
	}
	if err != nil {
		return NewKey{}, err
	}
	s.log.Info("created a key", "key", created.Name, "sources", created.Sources)
	return created, nil
}

func (s *Service) checkKey(key Key) error {
	switch {
	case s.settings.Load() == nil:
		return ErrOff
	case !keyName.MatchString(key.Name):
		return invalid("name", errors.New("is up to 63 letters, digits, - and _, and starts with a letter or digit"))
	case len(key.Sources) == 0:
		return invalid("sources", errors.New("name at least one"))
	}
	for _, source := range key.Sources {
		if _, known := s.ingest.Source(source); !known {
			return invalid("sources", fmt.Errorf("no source is named %q", source))
		}
	}
	return nil
}

// ListKeys returns the keys by name.
func (s *Service) ListKeys(ctx context.Context) ([]Key, error) {
	rows, err := store.All(s.db.Reader(ctx), (*keyRow).columns, selectKeys+`ORDER BY k.name`)
	keys := make([]Key, len(rows))
	for n, row := range rows {
		keys[n] = row.key()
	}
	return keys, err
}

// RevokeKey deletes a key and ends its subscriptions. It returns the key as it was.
func (s *Service) RevokeKey(ctx context.Context, name string) (Key, error) {
	row, found, err := store.One(s.db.Reader(ctx), (*keyRow).columns, selectKeys+`WHERE k.name = ?`, strings.ToLower(name))
	if err != nil {
		return Key{}, err
	}
	if !found {
		return Key{}, fmt.Errorf("%w: no key is named %q", ErrNotFound, name)
	}
	err = s.end(ctx, "its key was revoked", func(tx *store.Tx) ([]string, error) {
		if err := tx.Exec(`DELETE FROM subscription_keys WHERE id = ?`, row.id); err != nil {
			return nil, err
		}
		return deleteWhere(tx, `key = ?`, row.id)
	})
	if err != nil {
		return Key{}, err
	}
	s.log.Info("revoked a key", "key", row.Name)
	return row.key(), nil
}

// Account is what the holder of one key can do, and all that it can see.
type Account struct {
	service  *Service
	settings *Settings
	key      Key
}

// SignIn returns the account of a token.
func (s *Service) SignIn(ctx context.Context, token string) (Account, error) {
	settings := s.settings.Load()
	if settings == nil {
		return Account{}, ErrOff
	}
	row, found, err := store.One(s.db.Reader(ctx), (*keyRow).columns, selectKeys+`WHERE k.hash = ?`, hashOf(token))
	if err == nil && !found {
		err = ErrUnknownKey
	}
	return Account{service: s, settings: settings, key: row.key()}, err
}

// scoped narrows a match to the key's sources, and compiles it.
func (a Account) scoped(match *config.Match) (*ingest.Filter, error) {
	if match.Sources = folded(match.Sources); len(match.Sources) == 0 {
		match.Sources = a.key.Sources
	}
	for _, source := range match.Sources {
		if !slices.Contains(a.key.Sources, source) {
			return nil, invalid("match.sources", fmt.Errorf("this key has no source %q; it has %s", source, strings.Join(a.key.Sources, ", ")))
		}
	}
	filter, err := ingest.NewFilter(*match)
	if err == nil {
		err = filter.WithoutContent()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: match.%w", ErrInvalid, err)
	}
	return filter, nil
}
