package agility

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/payload"
	"github.com/cmsgate/cmsgate/event"
)

const (
	syncPageSize = "250"
	// busyTries is ten minutes at the documented rate, as in Agility's own SDK.
	busyTries = 600
)

func (i *instance) Changes(ctx context.Context, kind event.Kind, locale, cursor string) (adapters.Changes, error) {
	changes := adapters.Changes{Cursor: cmp.Or(cursor, "0")}
	page, err := i.syncPage(ctx, kind, locale, changes.Cursor)
	if err != nil {
		return adapters.Changes{}, err
	}
	// Only the token tells the end: a page in the middle can be empty, and the
	// last one can have token 0, which would start everything again.
	sent, _ := strconv.ParseInt(changes.Cursor, 10, 64)
	if token := payload.Count(page.Get("syncToken")); token > sent {
		changes.Cursor, changes.More = strconv.FormatInt(token, 10), true
	}
	for _, record := range page.Get("items").Array() {
		if reading := readRecord(kind, locale, record); reading.Item.ID != "" {
			changes.Records = append(changes.Records, reading)
		}
	}
	return changes, nil
}

func (i *instance) syncPage(ctx context.Context, kind event.Kind, locale, token string) (gjson.Result, error) {
	feed := "items"
	if kind == event.KindPage {
		feed = "pages"
	}
	for range busyTries {
		page, err := i.api.get(ctx, url.Values{"syncToken": {token}, "pageSize": {syncPageSize}}, locale, "sync", feed)
		switch {
		case err != nil:
			return page, err
		case page.Get("busy").Bool():
			if err := sleep(ctx, min(i.api.window, time.Second)); err != nil {
				return page, err
			}
		case page.Get("syncToken").Exists():
			return page, nil
		default:
			return page, errUnexpected
		}
	}
	return gjson.Result{}, errors.New("the Sync API stays busy")
}
