package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

type column struct {
	title  string
	cell   func(row) string
	figure bool
}

func text(title string, cell func(row) string) column { return column{title, cell, false} }

// figure is a column of numbers, which stays empty where there is none.
func figure(title string, value func(row) float64, format func(float64) string) column {
	return column{title, func(r row) string {
		if v := value(r); !math.IsNaN(v) {
			return format(v)
		}
		return ""
	}, true}
}

var (
	brokerColumn    = text("Broker", func(r row) string { return r.system.title })
	caseColumn      = text("Case", func(r row) string { return r.match })
	contenderColumn = text("Contender", func(r row) string { return r.name })
	rateColumn      = figure("Rate", row.rate, perSecond)
	cpuColumn       = figure("CPU each", row.cpu, duration)
	allocsColumn    = figure("Allocations each", row.allocs, tenths)
	ratioColumn     = figure("Ratio", func(r row) float64 { return r.ratioTo(r.versus) }, multiple)
	targetColumn    = text("Must reach", func(r row) string {
		if r.target == 0 {
			return ""
		}
		ratio := r.ratioTo(r.versus)
		return verdict(fmt.Sprintf("%g×", r.target), ratio, ratio >= r.target)
	})
)

// verdict says whether a goal was met, if there is a value to judge it by.
func verdict(goal string, value float64, met bool) string {
	switch {
	case math.IsNaN(value):
		return goal
	case met:
		return goal + ": met"
	}
	return goal + ": **missed**"
}

// digits keeps three significant digits, with no exponent.
func digits(v float64) string {
	decimals := 0
	for limit := 99.95; math.Abs(v) < limit && decimals < 2; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// scaled writes v, which is in the first unit, in the largest unit that it fills.
func scaled(v, step float64, units ...string) string {
	for ; math.Abs(v) >= step-0.5 && len(units) > 1; units = units[1:] {
		v /= step
	}
	return digits(v) + units[0]
}

func perSecond(v float64) string { return scaled(v, 1000, "/s", "k/s", "M/s") }
func duration(s float64) string  { return scaled(s*1e9, 1000, " ns", " µs", " ms", " s") }
func size(bytes float64) string  { return scaled(bytes/1024, 1024, " KiB", " MiB") }
func multiple(v float64) string  { return digits(v) + "×" }
func tenths(v float64) string    { return strconv.FormatFloat(v, 'f', 1, 64) }
func percent(v float64) string   { return fmt.Sprintf("%.0f%%", math.Floor(100*v)) }

// A printer writes a table's headings before its first rows.
type printer struct {
	*table
	out  io.Writer
	last *system
}

func (p *printer) print(rows []row) {
	s := rows[0].system
	if p.last == nil {
		fmt.Fprintf(p.out, "\n## %s\n\n%s\n", p.title, p.about)
	}
	if p.perSystem && p.last != s {
		fmt.Fprintf(p.out, "\n### %s\n", s.title)
	}
	if p.last == nil || p.perSystem && p.last != s {
		fmt.Fprintln(p.out)
		p.line(func(c column) string { return c.title })
		p.line(func(c column) string {
			if c.figure {
				return "--:"
			}
			return "---"
		})
	}
	p.last = s

	compared := false
	for _, r := range rows {
		compared = compared || r.role == ""
	}
	for _, r := range rows {
		if p.condensed && compared && r.role != "" && r.err == nil {
			continue
		}
		marked := r.err == nil
		p.line(func(c column) string {
			if c.figure && !marked {
				marked = true
				return "**failed**"
			}
			return c.cell(r)
		})
	}
}

func (p *printer) line(cell func(column) string) {
	cells := make([]string, len(p.columns))
	for i, c := range p.columns {
		cells[i] = cell(c)
	}
	fmt.Fprintf(p.out, "| %s |\n", strings.Join(cells, " | "))
}
