package subscriptions

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// record is a row of the table `subscriptions`.
type record struct {
	number    int64
	id        string
	match     asJSON[config.Match]
	sealed    []byte
	createdAt store.Time
}

func (r *record) columns() []any { return []any{&r.number, &r.id, &r.match, &r.sealed, &r.createdAt} }

// The queue records a 410 as the state "disabled". That ends the subscription
// at once, though Run clears its rows away later.
const (
	fromLive   = ` FROM subscriptions s JOIN destinations d ON d.id = -s.number AND d.state != 'disabled' `
	selectLive = `SELECT s.number, s.id, s.filter, s.sealed, s.created_at` + fromLive
)

func (r *record) name() string { return Prefix + r.id }

func (r *record) destinationID() int64 { return -r.number }

func (r *record) destination(settings *Settings) queue.Destination {
	return queue.Destination{Name: r.name(), Policy: settings.config.Policy, Sealed: r.sealed}
}

// asJSON keeps a value in a text column.
type asJSON[T any] struct{ value T }

// Value implements driver.Valuer.
func (j asJSON[T]) Value() (driver.Value, error) {
	encoded, err := json.Marshal(j.value)
	return string(encoded), err
}

// Scan implements sql.Scanner.
func (j *asJSON[T]) Scan(column any) error {
	*j = asJSON[T]{} // Rows are scanned into one place, and must not share its lists.
	return json.Unmarshal(fmt.Append(nil, column), &j.value)
}
