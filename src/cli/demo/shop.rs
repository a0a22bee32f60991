//! The demo's one project with source: a small repository, and crashes that fit it.

use std::path::Path;

use chrono::{TimeDelta, Utc};

use super::generator::GeneratedCrash;
use super::history::History;
use crate::web::SAMPLE;

pub const PROJECT: &str = "demo/shop";
const DAYS_PER_COMMIT: i64 = 6;

const CART: &str = "// Package cart adds up what a customer is about to buy.
package cart

type Coupon struct {
	Code    string
	Expires int64
	Percent int
}

type Item struct {
	Name     string
	Cents    int
	Quantity int
}

type Cart struct {
	Items  []Item
	Coupon *Coupon
}

// Total is the price in cents.
func (c *Cart) Total() int {
	total := 0
	for _, item := range c.Items {
		total += item.Cents * item.Quantity
	}
DISCOUNT	return total
}
";
const DISCOUNT: &str = "	total -= total * c.Coupon.Percent / 100\n";

const SUMMARY: &str = r#"// Package checkout turns a cart into an order.
package checkout

import (
	"fmt"
	"strings"

	"example.com/shop/cart"
)

// Summarise says what the customer is to pay.
func Summarise(currency string, basket *cart.Cart) string {
	count := len(basket.Items)
	cents := basket.Total()
	return fmt.Sprintf("%d items, %d.%02d %s", count, cents/100, cents%100, currency)
}

// Surname is printed on the parcel.
func Surname(name string) string {
	parts := strings.Fields(name)
	return parts[1]
}
"#;

const MAIN: &str = r#"package main

import (
	"fmt"
	"os"

	"example.com/shop/cart"
	"example.com/shop/checkout"
)

func main() {
	tea := cart.Item{Name: "tea", Cents: 450, Quantity: 2}
	basket := &cart.Cart{Items: []cart.Item{tea}}
	fmt.Println(checkout.Summarise("EUR", basket))
	fmt.Println(checkout.Surname(os.Args[1]))
}
"#;

const UNFIXED_CRASH: &str = "panic: runtime error: index out of range [1] with length 1

goroutine 1 [running]:
example.com/shop/checkout.Surname({0x7ffd3c1e, 0x4})
\t/src/shop/checkout/summary.go:21 +0x48
main.main()
\t/src/shop/main.go:15 +0x9c
";

/// Coupons came in v1.1.0, and crashed without one until v1.1.1.
pub fn write_repository(folder: &Path) -> std::io::Result<()> {
    let start = Utc::now() - TimeDelta::days(8 * DAYS_PER_COMMIT);
    let cart = |discount: &str| CART.replace("DISCOUNT", discount);
    let guarded = format!("\tif c.Coupon != nil {{\n\t{DISCOUNT}\t}}\n");
    let first = [
        ("go.mod", "module example.com/shop\n\ngo 1.24\n"),
        ("CODEOWNERS", "* @demo/shop\n/cart/ @demo/pricing\n"),
        ("main.go", MAIN),
        ("cart/cart.go", &cart("")),
        ("checkout/summary.go", SUMMARY),
    ];
    History::new(
        start.timestamp(),
        TimeDelta::days(DAYS_PER_COMMIT).num_seconds(),
    )
    .commit("Add the cart and the checkout", &first)
    .tag("v1.0.0")
    .commit(
        "Apply a coupon to the total",
        &[("cart/cart.go", &cart(DISCOUNT))],
    )
    .tag("v1.1.0")
    .commit("Describe the shop", &[("README.md", "# Shop\n")])
    .commit(
        "Fix a panic in a cart with no coupon",
        &[("cart/cart.go", &cart(&guarded))],
    )
    .tag("v1.1.1")
    .write(folder)
}

/// They come with no release, as pasted crashes do.
pub fn crashes() -> impl Iterator<Item = GeneratedCrash> {
    let ages = [
        (UNFIXED_CRASH, 5.0),
        (SAMPLE, 9.0),
        (SAMPLE, 2.0),
        (UNFIXED_CRASH, 0.0),
        (SAMPLE, 0.0),
    ];
    ages.into_iter().map(|(text, age_in_days)| GeneratedCrash {
        bug: 0,
        project: PROJECT.to_owned(),
        release: String::new(),
        age_in_days,
        text: text.to_owned(),
    })
}
