package gateway

import (
	"context"
	"sync"
	"time"
)

const (
	// stay is how long an occupant is safe, so that a burst of real deliveries
	// waits its turn rather than cutting its own requests short.
	stay = 500 * time.Millisecond
	// knock is how often a newcomer looks for a place.
	knock = 5 * time.Millisecond
)

// room has a fixed number of places for clients that have proved nothing. When
// it is full the longest occupant makes way, so squatters cannot keep a CMS out.
type room[K comparable] struct {
	places int

	mu        sync.Mutex
	occupants map[K]*occupant
}

type occupant struct {
	since time.Time
	// shields counts the verified deliveries that it awaits an answer to.
	shields int
	// evict must not block.
	evict func()
}

func newRoom[K comparable](places int) *room[K] {
	return &room[K]{places: places, occupants: map[K]*occupant{}}
}

// enter waits for a place, and reports false if ctx ends first.
func (r *room[K]) enter(ctx context.Context, key K, evict func()) bool {
	for !r.tryEnter(key, evict) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(knock):
		}
	}
	return true
}

func (r *room[K]) tryEnter(key K, evict func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.occupants) >= r.places && !r.evictLongest() {
		return false
	}
	r.occupants[key] = &occupant{since: time.Now(), evict: evict}
	return true
}

func (r *room[K]) evictLongest() bool {
	var longest *occupant
	var place K
	for key, o := range r.occupants {
		if o.shields == 0 && (longest == nil || o.since.Before(longest.since)) {
			longest, place = o, key
		}
	}
	if longest == nil || time.Since(longest.since) < stay {
		return false
	}
	delete(r.occupants, place)
	longest.evict()
	return true
}

func (r *room[K]) leave(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.occupants, key)
}

// shield adds to an occupant's shields, and starts its stay afresh.
func (r *room[K]) shield(key K, change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.occupants[key]; o != nil {
		o.since, o.shields = time.Now(), o.shields+change
	}
}
