package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// ErrNoSync is Sync's answer for a source whose CMS cannot be asked what changed.
var ErrNoSync = errors.New("the source cannot be reconciled")

// Resumer ends the pauses of a restore where that is safe. A backup's backlog
// can hold the publish of an item that was removed afterwards, and only a
// reconciliation puts that removal behind it again.
type Resumer struct {
	DB     *store.DB
	Queue  *queue.Queue
	Ingest *ingest.Ingest
	// Sync lists a source's CMS, and flags the items that differ for a look.
	Sync func(ctx context.Context, source string) error
	Log  *slog.Logger

	// A source is synced once its items are flagged, and reconciled once all were looked at.
	synced, reconciled []string
	// explained has the destinations that the log has said will stay paused.
	explained []string
}

// Waiting returns the names of the open lines that a restore still has paused.
func Waiting(q store.Querier, lines *queue.Queue) ([]string, error) {
	names, err := store.All(q, store.Value[string], `SELECT name FROM restored JOIN destinations ON id = destination ORDER BY name`)
	return slices.DeleteFunc(names, func(name string) bool { _, open := lines.Line(name); return !open }), err
}

// Try reconciles the sources that have not been yet, and resumes what it then can.
func (r *Resumer) Try(ctx context.Context, sources []string) error {
	waiting, err := Waiting(r.DB.Reader(ctx), r.Queue)
	if len(waiting) == 0 {
		r.synced, r.reconciled = nil, nil
		return err
	}
	var impossible []string
	for _, source := range sources {
		if slices.Contains(r.reconciled, source) {
			continue
		}
		switch failure := r.reconcile(ctx, source); {
		case failure == nil:
		case errors.Is(failure, ErrNoSync):
			impossible = append(impossible, source)
		default:
			err = errors.Join(err, fmt.Errorf("reconciling %s: %w", source, failure))
		}
	}
	for _, name := range waiting {
		err = errors.Join(err, r.consider(ctx, name, sources, impossible))
	}
	return err
}

// Busy reports whether a source's looks are under way, so that Try is worth calling again soon.
func (r *Resumer) Busy() bool { return len(r.reconciled) < len(r.synced) }

func (r *Resumer) reconcile(ctx context.Context, source string) error {
	if !slices.Contains(r.synced, source) {
		if err := r.Sync(ctx, source); err != nil {
			return err
		}
		r.synced = append(r.synced, source)
	}
	_, flagged, err := store.One(r.DB.Reader(ctx), store.Value[int], `SELECT 1 FROM readings WHERE source = ? AND look_due != 0 LIMIT 1`, source)
	if !flagged && err == nil {
		r.reconciled = append(r.reconciled, source)
	}
	return err
}

func (r *Resumer) consider(ctx context.Context, name string, sources, impossible []string) error {
	line, open := r.Queue.Line(name)
	if !open {
		return nil
	}
	route, routed := r.Ingest.RouteOf(line)
	if !routed {
		return nil
	}
	unrelated := func(source string) bool { return !route.Filter.HasSource(source) }
	if blocking := slices.DeleteFunc(slices.Clone(impossible), unrelated); len(blocking) > 0 && !slices.Contains(r.explained, name) {
		r.explained = append(r.explained, name)
		r.Log.Warn("stays paused after the restore: a source cannot be reconciled, so what was removed since the backup could come back; "+
			"resend or repeat those removals, then run `cmsgate resume "+name+"`", "destination", name, "sources", strings.Join(blocking, ", "))
	}
	if slices.ContainsFunc(sources, func(source string) bool { return !unrelated(source) && !slices.Contains(r.reconciled, source) }) {
		return nil
	}
	return r.DB.Write(ctx, func(tx *store.Tx) error {
		// The operator may have resumed it meanwhile, and paused it for a reason of their own.
		if ours, err := tx.Change(`DELETE FROM restored WHERE destination = ?`, line.ID); ours == 0 {
			return err
		}
		tx.AfterCommit(func() { r.Log.Info("resumed after the restore", "destination", name) })
		return r.Queue.SetState(tx, line, queue.Active)
	})
}
