package subscriptions

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

const pageSize = 100

// Status is how a delivery stands.
type Status string

// The statuses. Only a Failed delivery has been given up on.
const (
	Pending   Status = "pending"
	Retrying  Status = "retrying"
	Delivered Status = "delivered"
	Failed    Status = "failed"
)

// Delivery is one event in a subscription's log.
type Delivery struct {
	Sequence int64      `json:"sequence"`
	EventID  string     `json:"event_id"`
	Type     event.Type `json:"type"`
	Status   Status     `json:"status"`
	Attempts int        `json:"attempts"`
	// At is when it ended or, until then, when it was queued.
	At    time.Time `json:"at"`
	Error string    `json:"error,omitempty"`
}

// LogQuery selects a page of a log. Zero fields select everything.
type LogQuery struct {
	Status Status
	// Before is the sequence that ended the previous page.
	Before int64
}

type deliveryRow struct {
	Delivery
	at store.Time
}

func (r *deliveryRow) columns() []any {
	return []any{&r.Sequence, &r.EventID, &r.Type, &r.Status, &r.Attempts, &r.at, &r.Error}
}

// Each part is cut to a page by itself, so that a long history is never read whole.
const (
	onePage          = ` AND sequence < ?2 AND ?3 IN ('', status) ORDER BY sequence DESC LIMIT ?4`
	selectDeliveries = `
		SELECT sequence, event_id, type, status, attempts, at, error FROM (
			SELECT * FROM (
				SELECT sequence, iif(ending = 'done', 'delivered', 'failed') AS status, attempts, at, detail AS error
				FROM outcomes WHERE destination = ?1 AND destination < 0 AND ending IN ('done', 'dead')` + onePage + `)
			UNION ALL SELECT * FROM (
				SELECT sequence, iif(failing_since = 0, 'pending', 'retrying') AS status, attempts, queued_at, last_error
				FROM lanes WHERE destination = ?1` + onePage + `)
			UNION ALL SELECT * FROM (
				SELECT sequence, 'pending' AS status, 0, queued_at, '' FROM jobs WHERE destination = ?1` + onePage + `)
		) JOIN events USING (sequence) ORDER BY sequence DESC LIMIT ?4`
)

// Deliveries returns a page of a subscription's log, newest first.
func (a Account) Deliveries(ctx context.Context, id string, query LogQuery) ([]Delivery, error) {
	known := []string{string(Pending), string(Retrying), string(Delivered), string(Failed)}
	if status := string(query.Status); status != "" && !slices.Contains(known, status) {
		return nil, invalid("status", fmt.Errorf("%q is not known; %s", status, config.Suggest(status, known)))
	}
	r, err := a.find(ctx, id)
	if err != nil {
		return nil, err
	}
	rows, err := store.All(a.service.db.Reader(ctx), (*deliveryRow).columns, selectDeliveries,
		r.destinationID(), cmp.Or(query.Before, math.MaxInt64), query.Status, pageSize)
	page := make([]Delivery, len(rows))
	for n, row := range rows {
		page[n] = row.Delivery
		page[n].At = store.TimeFrom(row.at)
	}
	return page, err
}
