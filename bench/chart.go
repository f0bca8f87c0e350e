package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// chart draws the job as SVG: for each broker, bars whose unit is the best peer's rate.
func chart(rows []row) []byte {
	const width, left, right, top, barHeight, gap = 760, 112, 130, 78, 15, 16
	series := []struct {
		label, color string
		role         role
	}{
		{"chanmq, defaults", "#1f6feb", ""},
		{"client tuned by hand", "#57606a", roleHand},
		{"best peer, our codec", "#9aa4af", rolePeerCodec},
		{"best peer", "#cdd4db", rolePeer},
	}
	rowOf := func(ours row, role role) row {
		if role == "" {
			return ours
		}
		return ours.best(role)
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.role != "" || math.IsNaN(r.ratioTo(rolePeer)) })
	longest := 1.0
	for _, ours := range rows {
		for _, s := range series {
			if ratio := rowOf(ours, s.role).rate() / ours.best(rolePeer).rate(); ratio > longest {
				longest = ratio
			}
		}
	}

	group := len(series)*barHeight + gap
	height := top + len(rows)*group
	var b bytes.Buffer
	put := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	const title = "Messages a second, as a multiple of the best peer's"
	put(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"`+
		` font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#24292f">`, width, height)
	put(`<title>%s</title><rect width="100%%" height="100%%" fill="#fff"/>`, title)
	put(`<text x="16" y="28" font-size="16" font-weight="bold">%s</text>`, title)
	for i, s := range series {
		x := left + 156*i
		put(`<rect x="%d" y="45" width="12" height="12" fill="%s"/><text x="%d" y="55">%s</text>`, x, s.color, x+17, s.label)
	}
	for i, ours := range rows {
		y := top + i*group
		put(`<text x="%d" y="%d" text-anchor="end" font-size="14">%s</text>`, left-12, y+2*barHeight+4, ours.system.title)
		for j, s := range series {
			rate := rowOf(ours, s.role).rate()
			if math.IsNaN(rate) {
				continue
			}
			ratio, weight := rate/ours.best(rolePeer).rate(), "normal"
			if s.role == "" {
				weight = "bold"
			}
			length, y := ratio/longest*(width-left-right), y+j*barHeight
			put(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, left, y, length, barHeight-2, s.color)
			put(`<text x="%.1f" y="%d" font-weight="%s">%.1f× (%s)</text>`, left+length+6, y+11, weight, ratio, perSecond(rate))
		}
	}
	put(`</svg>`)
	return b.Bytes()
}
