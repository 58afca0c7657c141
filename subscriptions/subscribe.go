package subscriptions

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Request asks for a subscription.
type Request struct {
	TargetURL string       `json:"target_url"`
	Match     config.Match `json:"match"`
}

// Subscription is what its owner sees of one.
type Subscription struct {
	ID string `json:"id"`
	Request
	// Secret is set only in the answer to subscribing.
	Secret    string      `json:"secret,omitempty"`
	CreatedAt time.Time   `json:"created_at"`
	State     queue.State `json:"state"`
	// FailingSince and LastError are set while attempts fail.
	FailingSince time.Time `json:"failing_since,omitzero"`
	LastError    string    `json:"last_error,omitempty"`
}

var errNoSubscription = fmt.Errorf("%w: this key has no such subscription", ErrNotFound)

func newSigningSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// Subscribe returns once every later event will be delivered.
func (a Account) Subscribe(ctx context.Context, request Request) (Subscription, error) {
	if err := a.settings.guard.check(request.TargetURL); err != nil {
		return Subscription{}, invalid("target_url", err)
	}
	filter, err := a.scoped(&request.Match)
	if err != nil {
		return Subscription{}, err
	}
	s := a.service
	s.changing.Lock()
	defer s.changing.Unlock()
	// A reload since signing in may have changed the secret to seal with.
	if a.settings = s.settings.Load(); a.settings == nil {
		return Subscription{}, ErrOff
	}
	if err := a.checkRoom(ctx); err != nil {
		return Subscription{}, err
	}
	secret := newSigningSecret()
	r := record{id: strings.ToLower(rand.Text()), match: asJSON[config.Match]{request.Match}, createdAt: store.TimeOf(time.Now())}
	r.sealed = a.settings.sealer.seal(r.name(), credentials{URL: request.TargetURL, Secret: secret})
	route := ingest.Route{Filter: filter}
	if err := s.db.Write(ctx, func(tx *store.Tx) (err error) {
		route.Line, err = a.insert(tx, r)
		return err
	}); err != nil {
		return Subscription{}, err
	}
	s.routes[r.id] = route
	s.publishRoutes()
	s.log.Info("subscribed", "destination", r.name(), "key", a.key.Name)
	created := a.view(r)
	created.Secret = secret
	return created, nil
}

// checkRoom reads the key again, now that nothing can revoke it or add to it.
func (a Account) checkRoom(ctx context.Context) error {
	row, found, err := store.One(a.service.db.Reader(ctx), (*keyRow).columns, selectKeys+`WHERE k.id = ?`, a.key.id)
	switch limit := a.settings.config.MaxPerKey; {
	case err != nil:
		return err
	case !found:
		return ErrUnknownKey
	case row.Subscriptions >= limit:
		return fmt.Errorf("%w: a key may have %d; delete one first", ErrLimit, limit)
	}
	return nil
}

func (a Account) insert(tx *store.Tx, r record) (line *queue.Line, err error) {
	r.number, err = tx.Insert(`INSERT INTO subscriptions (id, key, filter, sealed, created_at) VALUES (?, ?, ?, ?, ?)`,
		r.id, a.key.id, r.match, r.sealed, r.createdAt)
	if err != nil {
		return nil, err
	}
	// The queue would choose a positive id, which the delivery log's index leaves out.
	if err := tx.Exec(`INSERT INTO destinations (id, name, kind, fingerprint) VALUES (?, ?, ?, '')`, r.destinationID(), r.name(), config.Stream); err != nil {
		return nil, err
	}
	return a.service.queue.Open(tx, r.destination(a.settings))
}

// List returns the key's subscriptions, oldest first.
func (a Account) List(ctx context.Context) ([]Subscription, error) {
	records, err := store.All(a.service.db.Reader(ctx), (*record).columns, selectLive+`WHERE s.key = ? ORDER BY s.number`, a.key.id)
	list := make([]Subscription, len(records))
	for n, r := range records {
		list[n] = a.view(r)
	}
	return list, err
}

// Get returns one of the key's subscriptions.
func (a Account) Get(ctx context.Context, id string) (Subscription, error) {
	r, err := a.find(ctx, id)
	if err != nil {
		return Subscription{}, err
	}
	return a.view(r), nil
}

// Unsubscribe ends one of the key's subscriptions, and drops what it was yet to be sent.
func (a Account) Unsubscribe(ctx context.Context, id string) error {
	if _, err := a.find(ctx, id); err != nil {
		return err
	}
	return a.service.end(ctx, "it was deleted", func(tx *store.Tx) ([]string, error) { return deleteWhere(tx, `id = ?`, id) })
}

func (a Account) find(ctx context.Context, id string) (record, error) {
	r, found, err := store.One(a.service.db.Reader(ctx), (*record).columns, selectLive+`WHERE s.key = ? AND s.id = ?`, a.key.id, id)
	if err == nil && !found {
		err = errNoSubscription
	}
	return r, err
}

func (a Account) view(r record) Subscription {
	// One that cannot be opened shows no URL, and says why once an attempt fails.
	secrets, _ := a.settings.sealer.open(r.name(), r.sealed)
	view := Subscription{ID: r.id, Request: Request{TargetURL: secrets.URL, Match: r.match.value}, CreatedAt: store.TimeFrom(r.createdAt)}
	if line, open := a.service.queue.Line(r.name()); open {
		status := a.service.queue.Status(line)
		view.State, view.FailingSince, view.LastError = status.State, status.FailingSince, status.LastError
	}
	return view
}
