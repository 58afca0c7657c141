package operate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// ForgetRequest names a parked source or destination.
type ForgetRequest struct {
	Name string `json:"name"`
}

// Forgotten says what a name was.
type Forgotten struct {
	Name  string   `json:"name"`
	Roles []string `json:"roles" doc:"Any of \"source\", \"destination\" and \"subscriptions\"."`
}

// Forget deletes all that is kept for a name that has left the config. It stays
// listed as parked until the last step, so a run that is cut short can be repeated.
func (s *Service) Forget(ctx context.Context, request ForgetRequest, progress Progress) (Forgotten, error) {
	name, q := strings.ToLower(request.Name), s.parts.DB.Reader(ctx)
	forgotten := Forgotten{Name: name}
	if err := s.tally(ctx); err != nil {
		return forgotten, err
	}
	traffic, err := dedupe.TrafficSince(q, time.Now(), time.Minute)
	roster, listing := s.roster(q)
	if err := cmp.Or(err, listing); err != nil {
		return forgotten, err
	}
	if _, heard := traffic.Heard[name]; heard && !slices.Contains(s.SourceNames(), name) {
		forgotten.Roles = append(forgotten.Roles, "source")
		err = s.forgetSource(ctx, name, progress)
	}
	if n := slices.IndexFunc(roster.parked, func(d queue.Stored) bool { return d.Name == name }); n >= 0 && err == nil {
		forgotten.Roles = append(forgotten.Roles, "destination")
		err = s.forgetDestination(ctx, roster.parked[n], progress)
	}
	if name == allSubscriptions && s.subscriptionsParked(roster.subscriptions) && err == nil {
		forgotten.Roles = append(forgotten.Roles, allSubscriptions)
		err = s.parts.Subscriptions.ForgetAll(ctx)
	}
	switch {
	case err != nil:
		return forgotten, err
	case len(forgotten.Roles) > 0:
		s.parts.Log.Info("the operator had a name forgotten", "name", name)
		return forgotten, nil
	default:
		return forgotten, cmp.Or(unconfigured(name, s.SourceNames)(), unconfigured(name, s.destinationNames)(),
			notFound("nothing is parked under %q; `cmsgate status` lists what is", name))
	}
}

// unconfigured returns the check that each step makes, since a reload can bring the name back.
func unconfigured(name string, names func() []string) func() error {
	return func() error {
		if slices.Contains(names(), name) {
			return invalid("%q is in the config; remove it there, and reload, before it can be forgotten", name)
		}
		return nil
	}
}

const ofSource = `key > ?1 AND key < ?1 || '` + dedupe.KeyEnd + `'`

var (
	// byKeyPrefix and byName are a source's rows, but for its log.
	byKeyPrefix = []store.Sweep{
		{Table: "embeds", Key: "child, parent", Where: `parent > ?1 AND parent < ?1 || '` + dedupe.KeyEnd + `'`},
		{Table: "contents", Key: "key", Where: ofSource},
		{Table: "places", Key: "key", Where: ofSource},
		{Table: "claims", Key: "key", Where: ofSource},
		{Table: "readings", Key: "key", Where: ofSource},
		{Table: "items", Key: "id", Where: ofSource},
	}
	byName = []store.Sweep{
		{Table: "held", Key: "source, site, time, sequence", Where: "source = ?"},
		{Table: "sites", Key: "source, site", Where: "source = ?"},
		{Table: "undeployed", Key: "destination, source, site", Where: "source = ?"},
		{Table: "cursors", Key: "source, feed", Where: "source = ?"},
		{Table: "fills", Key: "destination, source", Where: "source = ?"},
		{Table: "traffic", Key: "minute, source, verdict", Where: "source = ?"},
	}
	// byDestination is a destination's rows, but for its outcomes.
	byDestination = []store.Sweep{
		{Table: "lanes", Key: "destination, item", Where: "destination = ?"},
		{Table: "jobs", Key: "destination, item, sequence", Where: "destination = ?"},
		{Table: "calls", Key: "id", Where: "destination = ?"},
		{Table: "fills", Key: "destination, source", Where: "destination = ?"},
		{Table: "triggers", Key: "destination", Where: "destination = ?"},
		{Table: "undeployed", Key: "destination, source, site", Where: "destination = ?"},
		{Table: "restored", Key: "destination", Where: "destination = ?"},
	}
)

// eraser deletes in small writes, and does nothing after its first error.
type eraser struct {
	ctx   context.Context
	db    *store.DB
	check func() error
	err   error
}

func (e *eraser) sweep(sweeps []store.Sweep, arg any) {
	for _, sweep := range sweeps {
		if e.err == nil {
			e.err = e.db.Sweep(e.ctx, sweep, e.check, arg)
		}
	}
}

func (e *eraser) write(apply func(*store.Tx) error) {
	if e.err = cmp.Or(e.err, e.ctx.Err()); e.err != nil {
		return
	}
	e.err = e.db.Write(e.ctx, func(tx *store.Tx) error {
		if err := e.check(); err != nil {
			return err
		}
		return apply(tx)
	})
}

func (e *eraser) exec(query string, args ...any) {
	e.write(func(tx *store.Tx) error { return tx.Exec(query, args...) })
}

func (s *Service) forgetSource(ctx context.Context, name string, progress Progress) error {
	e := eraser{ctx: ctx, db: s.parts.DB, check: unconfigured(name, s.SourceNames), err: s.parts.Subscriptions.ForgetSource(ctx, name)}
	// Sequences must go on growing, though the newest may be among these.
	e.exec(`UPDATE upkeep SET sequence_floor = max(sequence_floor, (SELECT coalesce(max(sequence), 0) FROM events))`)
	e.sweep(byName, name)
	// Newest first: an item's first write takes its lanes, so the dispatcher never meets half a history.
	for before, deleted := int64(math.MaxInt64), 0; before != 0 && e.err == nil; {
		var entries []*dedupe.Entry
		if entries, before, e.err = dedupe.SearchBack(s.parts.DB.Reader(ctx), dedupe.Criteria{Source: name}, before, step); len(entries) > 0 {
			e.write(func(tx *store.Tx) error { return erase(tx, entries) })
		}
		deleted += len(entries)
		progress(fmt.Sprintf("%d events deleted", deleted))
	}
	e.sweep(byKeyPrefix, event.KeyPrefix(name))
	e.exec(`DELETE FROM heard WHERE source = ?`, name)
	return e.err
}

func erase(tx *store.Tx, entries []*dedupe.Entry) error {
	busy, err := queue.Busy(tx)
	for _, entry := range entries {
		if err == nil {
			err = cmp.Or(queue.Withdraw(tx, busy, queue.Job{Item: entry.Item, Sequence: entry.Event.Sequence}), dedupe.Erase(tx, entry))
		}
	}
	return err
}

func (s *Service) forgetDestination(ctx context.Context, d queue.Stored, progress Progress) error {
	e := eraser{ctx: ctx, db: s.parts.DB, check: unconfigured(d.Name, s.destinationNames)}
	// No config can spell the new name, so nothing can inherit half of this one's work.
	e.exec(`UPDATE destinations SET name = name || '~' || id WHERE id = ? AND instr(name, '~') = 0`, d.ID)
	e.sweep(byDestination, d.ID)
	// Outcomes are stored by event, so they are gone through a stretch at a time.
	const stretch = 1000
	for high := int64(math.MaxInt64); high != 0 && e.err == nil; {
		e.write(func(tx *store.Tx) error {
			low, _, err := store.One(tx, store.Value[int64], `SELECT sequence FROM outcomes WHERE sequence < ? ORDER BY sequence DESC LIMIT 1 OFFSET ?`, high, stretch)
			tx.AfterCommit(func() { high = low })
			return cmp.Or(err, tx.Exec(`DELETE FROM outcomes WHERE sequence >= ? AND sequence < ? AND destination = ?`, low, high, d.ID))
		})
		progress(fmt.Sprintf("outcomes deleted back to sequence %d", high))
	}
	e.exec(`DELETE FROM destinations WHERE id = ?`, d.ID)
	return e.err
}
