package agility

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/payload"
	"github.com/cmsgate/cmsgate/config"
)

// longestHistory is more than the 90 days that Agility keeps, and less than the
// 366 that it lets a request span.
const longestHistory = 365 * 24 * time.Hour

func (s *source) Webhooks(ctx context.Context, access adapters.HistoryAccess) ([]adapters.Webhook, error) {
	var webhooks []adapters.Webhook
	for record, err := range s.managementRecords(ctx, access, url.Values{}, "webhook", "list") {
		if err != nil {
			return nil, err
		}
		// Someone else's webhook with an odd address must not hide ours.
		address, _ := config.ParseURL(payload.Text(record.Get("url")))
		webhooks = append(webhooks, adapters.Webhook{ID: payload.Text(record.Get("rowKey")), Name: payload.Text(record.Get("name")), URL: address})
	}
	return webhooks, nil
}

func (s *source) Deliveries(ctx context.Context, access adapters.HistoryAccess, webhookID string, since time.Time) iter.Seq2[adapters.PastDelivery, error] {
	return func(yield func(adapters.PastDelivery, error) bool) {
		now := time.Now().UTC()
		from := now.Add(-min(now.Sub(since), longestHistory))
		dates := url.Values{"fromDate": {from.Format(time.DateOnly)}, "toDate": {now.Format(time.DateOnly)}}
		for record, err := range s.managementRecords(ctx, access, dates, "webhook", webhookID, "history") {
			id := payload.Text(record.Get("rowKey"))
			delivery := adapters.PastDelivery{
				ID:        id,
				Header:    http.Header{idHeader: {id}},
				Payload:   []byte(record.Get("payload").String()),
				Time:      cmp.Or(payload.Time(record.Get("queuedDate")), payload.Time(record.Get("lastAttemptDate"))),
				Succeeded: record.Get("success").Bool(),
			}
			// The API goes by whole days.
			if early := !delivery.Time.IsZero() && delivery.Time.Before(since); !early && !yield(delivery, err) {
				return
			}
		}
	}
}

// managementRecords yields the records of every page of a list.
func (s *source) managementRecords(ctx context.Context, access adapters.HistoryAccess, query url.Values, path ...string) iter.Seq2[gjson.Result, error] {
	return func(yield func(gjson.Result, error) bool) {
		api, err := s.managementClient(access)
		query.Set("take", "100")
		for seen := map[string]bool{}; err == nil; {
			var page gjson.Result
			if page, err = api.get(ctx, query, path...); err != nil {
				break
			}
			records := page
			if !page.IsArray() {
				records = page.Get("items")
			}
			for _, record := range records.Array() {
				if !yield(record, nil) {
					return
				}
			}
			token := page.Get("token").String()
			if token == "" {
				return
			}
			if seen[token] {
				err = errors.New("the Management API repeats a page")
			}
			seen[token] = true
			query.Set("token", token)
		}
		yield(gjson.Result{}, err)
	}
}

func (s *source) managementClient(access adapters.HistoryAccess) (*client, error) {
	guid := strings.ToLower(strings.TrimSpace(cmp.Or(access.Instance, s.api.GUID)))
	if guid == "" {
		return nil, errors.New("the instance is not known; give its GUID, or set the source's api.guid")
	}
	if access.URL.IsZero() {
		access.URL = s.api.ManagementURL
	}
	base, err := baseURL(access.URL, "mgmt", guid)
	if err != nil {
		return nil, fmt.Errorf("the instance's GUID %w", err)
	}
	header := http.Header{"Authorization": {"Bearer " + strings.TrimSpace(access.Token.Reveal())}}
	return newClient(base.JoinPath("api/v1/instance", url.PathEscape(guid)), header, "the management token and its Manage permission", documentedRate), nil
}
