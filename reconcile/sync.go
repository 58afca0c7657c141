package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/store"
)

// Sync lists everything that a source's CMS has published, and has whatever
// differs checked and corrected. progress may be nil.
func (r *Reconciler) Sync(ctx context.Context, source string, options Options, progress func(Progress)) (report Report, err error) {
	s, err := r.setup.Load().listable(strings.ToLower(source))
	if err != nil {
		return report, notApplicable{err}
	}
	err = s.whileListing(ctx, func() error {
		if s.feed != nil {
			report, err = s.relistFeeds(ctx, options, orQuiet(progress))
		} else {
			report, err = s.relistCatalog(ctx, options, orQuiet(progress))
		}
		return err
	})
	report.DryRun, report.Pruned = options.DryRun, options.Prune && err == nil
	return report, err
}

func (s *Setup) listable(name string) (*site, error) {
	if found := s.sites[name]; found != nil && (found.feed != nil || found.catalog != nil) {
		return found, nil
	}
	var names []string
	for _, source := range s.sources {
		names = append(names, source.Name)
	}
	if slices.Contains(names, name) {
		return nil, fmt.Errorf("source %q is not read, so it cannot be synced; that takes its `api`, or its `site_url` and an index", name)
	}
	return nil, fmt.Errorf("no source is named %q; %s", name, config.Suggest(name, names))
}

func (s *site) relistFeeds(ctx context.Context, options Options, progress func(Progress)) (report Report, err error) {
	// What was live before the listing began, less what it then mentions.
	unseen, err := s.keySet(ctx, `SELECT key FROM items JOIN readings USING (key) WHERE key > ? AND key < ? AND items.live`)
	if err != nil {
		return report, err
	}
	total := len(unseen)
	if !options.DryRun {
		progress(Progress{Stage: "reading recent changes"})
		if err := s.syncFeeds(ctx); err != nil {
			return report, err
		}
	}
	for _, feed := range s.feeds() {
		err := s.eachPage(ctx, feed, "", func(page adapters.Changes) error {
			if err := s.tally(ctx, page.Records, unseen, &report); err != nil {
				return err
			}
			if progress(Progress{Stage: "listing the site", Done: report.Listed}); options.DryRun {
				return nil
			}
			return writeEach(ctx, s.db, page.Records, s.applyListed)
		})
		if err != nil {
			return report, fmt.Errorf("the listing is incomplete, so nothing was pruned: %w", err)
		}
	}
	orphans, err := s.coveredRows(ctx, unseen)
	if report.Orphans = len(orphans); err == nil {
		err = checkShrinkage(options, len(orphans), total)
	}
	if err != nil || options.DryRun || !options.Prune {
		return report, err
	}
	// Each orphan is still looked at, so a listing that skipped it removes nothing.
	err = writeEach(ctx, s.db, orphans, func(tx *store.Tx, r *row) error { return s.applyRecord(tx, adapters.Reading{Item: r.item}) })
	if err == nil && options.Force {
		err = s.refreshPlaces(ctx, s.feed.Locales(), true)
	}
	return report, err
}

func (s *site) tally(ctx context.Context, records []adapters.Reading, unseen map[string]bool, report *Report) error {
	for _, record := range records {
		state, err := dedupe.StateOf(s.db.Reader(ctx), record.Item.Key)
		if err != nil {
			return err
		}
		if delete(unseen, record.Item.Key); record.Live {
			report.Listed++
		}
		if record.Draft || differs(state, record) {
			report.Queued++
		}
	}
	return nil
}

func (s *site) coveredRows(ctx context.Context, keys map[string]bool) ([]*row, error) {
	var rows []*row
	for key := range keys {
		r, _, err := rowAt(s.db.Reader(ctx), key)
		if err != nil {
			return nil, err
		}
		if s.reader.Covers(r.site, &r.item) {
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// relistCatalog reads every page again, since a catalog has no versions to compare.
func (s *site) relistCatalog(ctx context.Context, options Options, progress func(Progress)) (Report, error) {
	found, err := s.survey(ctx)
	if err != nil {
		return Report{}, err
	}
	progress(Progress{Stage: "listing the site", Done: found.listed})
	report := Report{Listed: found.listed, Queued: len(found.unknown) + len(found.known), Orphans: len(found.unlisted)}
	if err := checkShrinkage(options, len(found.unlisted), len(found.known)); err != nil || options.DryRun {
		return report, err
	}
	for _, key := range found.known {
		s.stamps.set(key, "")
	}
	if err := s.applySurvey(ctx, found, found.known); err != nil || !options.Prune {
		return report, err
	}
	return report, writeEach(ctx, s.db, found.unlisted, s.retire)
}
