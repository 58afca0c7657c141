package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cmsgate/cmsgate/event"
)

// patience bounds each wait for the gateway.
const patience = 30 * time.Second

// receiver keeps a copy of the sites. It is deliberately naive: it applies
// whatever comes, so any repeat or wrong order would show.
type receiver struct {
	mu      sync.Mutex
	items   map[string]string
	taken   int
	refused int
	down    bool
	changed chan struct{}
}

func newReceiver() *receiver {
	return &receiver{items: map[string]string{}, changed: make(chan struct{}, 1)}
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var e event.Event
	if err := json.NewDecoder(request.Body).Decode(&e); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case r.changed <- struct{}{}:
	default:
	}
	if r.down {
		r.refused++
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
		return
	}
	r.taken++
	switch e.Action {
	case event.Upsert:
		r.items[e.Item.Key] = describe(&e)
	case event.Remove:
		delete(r.items, e.Item.Key)
	}
}

func describe(e *event.Event) string {
	if e.Item.Title != "" {
		return fmt.Sprintf("%s %s %s: %s", e.Source, e.Item.Kind, e.Item.ID, e.Item.Title)
	}
	return fmt.Sprintf("%s %s %s: version %d", e.Source, e.Item.Kind, e.Item.ID, e.Item.Version)
}

func (r *receiver) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// state returns the items, sorted, and how many events were taken and refused.
func (r *receiver) state() (items []string, taken, refused int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Values(r.items)), r.taken, r.refused
}

// await waits until at least so many events were taken and refused.
func (r *receiver) await(ctx context.Context, wantTaken, wantRefused int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		_, taken, refused := r.state()
		if taken >= wantTaken && refused >= wantRefused {
			return nil
		}
		select {
		case <-r.changed:
		case <-ctx.Done():
			return fmt.Errorf("the receiver took %d of %d events: %w", taken, wantTaken, ctx.Err())
		}
	}
}
