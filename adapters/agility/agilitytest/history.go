package agilitytest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Delivery is an entry of a webhook's history. Its Time defaults to now.
type Delivery struct {
	ID        string
	Payload   []byte
	Time      time.Time
	Succeeded bool
}

type webhook struct {
	id, url    string
	deliveries []Delivery
}

// AddWebhook sets up a webhook and returns its id. The fake sends nothing to it.
func (c *CMS) AddWebhook(url string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := fmt.Sprintf("1d67def1-643a-4c1e-9a51-%012d", len(c.webhooks))
	c.webhooks = append(c.webhooks, &webhook{id: id, url: url})
	return id
}

// AddDelivery adds to a webhook's history.
func (c *CMS) AddDelivery(webhookID string, delivery Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delivery.Time = cmp.Or(delivery.Time, time.Now()).UTC()
	hook := c.webhook(webhookID)
	hook.deliveries = append(hook.deliveries, delivery)
}

func (c *CMS) webhook(id string) *webhook {
	if n := slices.IndexFunc(c.webhooks, func(w *webhook) bool { return w.id == id }); n >= 0 {
		return c.webhooks[n]
	}
	return nil
}

func (c *CMS) serveWebhooks(r *http.Request) (int, any) {
	var records []object
	for n, hook := range c.webhooks {
		records = append(records, object{"rowKey": hook.id, "name": fmt.Sprint("Webhook ", n+1), "url": hook.url, "enabled": true})
	}
	return http.StatusOK, pageOf(r, records)
}

func (c *CMS) serveHistory(r *http.Request) (int, any) {
	hook := c.webhook(r.PathValue("id"))
	if hook == nil {
		return http.StatusNotFound, nil
	}
	const day = 24 * time.Hour
	to, toErr := time.Parse(time.DateOnly, cmp.Or(r.FormValue("toDate"), time.Now().UTC().Format(time.DateOnly)))
	from, fromErr := time.Parse(time.DateOnly, cmp.Or(r.FormValue("fromDate"), to.Add(-7*day).Format(time.DateOnly)))
	if toErr != nil || fromErr != nil || to.Sub(from) > 366*day {
		return http.StatusBadRequest, nil
	}
	var records []object
	slices.SortStableFunc(hook.deliveries, func(a, b Delivery) int { return b.Time.Compare(a.Time) })
	for _, delivery := range hook.deliveries {
		if !delivery.Time.Before(from) && delivery.Time.Before(to.Add(day)) {
			records = append(records, object{
				"rowKey": delivery.ID, "webhookRowKey": hook.id, "url": hook.url, "payload": string(delivery.Payload),
				"queuedDate": delivery.Time, "success": delivery.Succeeded, "attemptCount": 1, "nextAttemptUtc": nil,
			})
		}
	}
	return http.StatusOK, pageOf(r, records)
}

func pageOf(r *http.Request, records []object) object {
	start := min(number(r, "token", 0), len(records))
	end := min(start+min(number(r, "take", 20), 100), len(records))
	page := object{"items": records[start:end], "token": nil}
	if end < len(records) {
		page["token"] = strconv.Itoa(end)
	}
	return page
}
