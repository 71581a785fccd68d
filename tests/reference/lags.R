# Writes lags.json: fits with lags, differences and date parts, as fixest and lm compute them.
# Run it from this folder, with LEASTWISE_DATA set. It needs fixest and jsonlite.
library(fixest)

read <- function(file) {
  read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), file), fileEncoding = "latin1")
}
# Every eleventh row is taken out where `thinned`, so that the series have gaps.
thin <- function(rows) rows[seq_len(nrow(rows)) %% 11 != 0, ]

case <- function(file, formula, options, fit, thinned = FALSE) {
  table <- if (inherits(fit, "fixest")) coeftable(fit) else coef(summary(fit))
  list(file = file, formula = formula, options = options, thinned = thinned, rows = nobs(fit),
       estimates = unname(table[, 1]), std_errors = unname(table[, 2]))
}

wages <- thin(read("textbook/wagepan.csv"))
by_worker <- list(time = "year", panel = "nr")
lives <- read("ordinary/Life Expectancy Data.csv")
phones <- transform(thin(read("textbook/phones.csv")), series = 1)
marketing <- transform(read("marketing.csv"), series = 1, row = seq_along(sales))
prices <- thin(transform(read("ordinary/agricultural_raw_material.csv"), series = 1,
                         month = seq_along(Cotton.Price)))
bikes <- read("SeoulBikeData.csv")
day <- as.POSIXlt(as.Date(bikes$Date, "%d/%m/%Y"))

cases <- list(
  case("textbook/wagepan.csv", "lwage ~ lag(lwage) + lag(union, 2) + diff(married)",
       c(by_worker, std_errors = "cluster"), thinned = TRUE,
       feols(lwage ~ l(lwage) + l(union, 2) + d(married), wages, panel.id = ~ nr + year,
             vcov = ~ nr)),
  case("textbook/wagepan.csv", "diff(lwage, 2) ~ lag(union) + educ",
       c(by_worker, std_errors = "hc1", weights = "educ", where = "married == 1"), thinned = TRUE,
       feols(change ~ earlier + educ, weights = ~ educ, vcov = "hetero", subset = ~ married == 1,
             transform(wages, change = lwage - lag_fml(lwage ~ nr + year, 2, wages),
                       earlier = lag_fml(union ~ nr + year, 1, wages)))),
  case("ordinary/Life Expectancy Data.csv",
       "diff(log(`Life expectancy`)) ~ lag(diff(log(`Life expectancy`))) + log(lag(GDP, 2))",
       list(time = "Year", panel = "Country", std_errors = "cluster"),
       feols(d(life) ~ I(l(life) - l(life, 2)) + l(gdp, 2), panel.id = ~ Country + Year,
             transform(lives, life = log(Life.expectancy), gdp = log(GDP)), vcov = ~ Country)),
  case("textbook/phones.csv", "log(calls) ~ lag(log(calls))",
       list(time = "year", std_errors = "classical"), thinned = TRUE,
       feols(y ~ l(y), transform(phones, y = log(calls)), panel.id = ~ series + year,
             vcov = "iid")),
  case("marketing.csv", "sales ~ lag(youtube, 3) + diff(facebook)", list(std_errors = "hc1"),
       feols(sales ~ l(youtube, 3) + d(facebook), marketing, panel.id = ~ series + row,
             vcov = "hetero")),
  case("ordinary/agricultural_raw_material.csv",
       "diff(`Cotton Price`) ~ lag(`Rubber Price`, 12) + lag(`Cotton Price`)",
       list(time = "Month", std_errors = "classical"), thinned = TRUE,
       feols(d(Cotton.Price) ~ l(Rubber.Price, 12) + l(Cotton.Price), prices,
             panel.id = ~ series + month, vcov = "iid")),
  case("SeoulBikeData.csv", "`Rented Bike Count` ~ month(Date) + weekday(Date) + factor(Hour > 11)",
       list(std_errors = "classical"),
       lm(bikes$Rented.Bike.Count ~ factor(day$mon) + factor((day$wday + 6) %% 7) +
            factor(bikes$Hour > 11))),
  case("SeoulBikeData.csv", "`Rented Bike Count` ~ year(Date) + Hour", list(std_errors = "classical"),
       lm(bikes$Rented.Bike.Count ~ I(day$year + 1900) + bikes$Hour))
)

jsonlite::write_json(cases, "lags.json", auto_unbox = TRUE, digits = 13, pretty = TRUE)
