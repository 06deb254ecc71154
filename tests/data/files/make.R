# Writes the files in this folder, which ../test_other_programs.py reads. Run it here, in a UTF-8 locale.
library(haven)

columns <- data.frame(x = 1:4)
columns$series <- ts(c(2, 0, 5, NA), start = 3)
columns$long <- bit64::as.integer64(c("9007199254740993", "-1", NA, "0"))
columns$declared <- labelled_spss(c(1, 99, -8, 2), c(yes = 1, no = 2), na_values = 99, na_range = c(-Inf, -1))
columns$declared_text <- labelled_spss(c("a", "x", NA, "b"), na_values = "x")
columns$labelled <- labelled(c(1, 2, tagged_na("a"), 1), c(m = 1, f = 2))
columns$weeks <- as.difftime(c(1, 2.5, NA, 4), units = "weeks")
columns$clock <- hms::hms(c(1, 90000, 3, NA))
columns$day <- data.table::as.IDate(c("2020-01-01", NA, "9999-12-31", "1500-01-01"))
columns$berlin <- as.POSIXct(c("2024-03-01 00:00", "2024-07-01 00:30", NA, "2024-03-02 00:00"), tz = "Europe/Berlin")
columns$as_is <- I(c("é", NA, iconv("ü", "UTF-8", "latin1"), ""))
columns$spelt <- as.character(c(0.1 + 0.2, NA, 1e5, 2))
columns$grade <- ordered(c("lo", "hi", "lo", NA), c("lo", "hi"))
columns$truth <- c(TRUE, NA, FALSE, TRUE)
columns$scaled <- scale(c(1, 2, 3, 4), 1, 2)
columns$pair <- ts(cbind(a = 1:4, b = 5:8))
columns$listed <- I(list(1, "a", 1:3, NULL))
columns$nested <- data.frame(u = 1:4, v = 4:1)
columns$broken_down <- as.POSIXlt(columns$berlin)
columns$money <- structure(c(150, 250, 0, 1), class = "cents")
columns$subclass <- structure(c(1, 2, 3, 4), class = c("weekly", "Date"))
columns$nowhere <- structure(c(1, 2, 3, 4), class = c("POSIXct", "POSIXt"), tzone = "Mars/Olympus")
saveRDS(columns, "columns.rds")

plain <- data.frame(x = 1:4, g = c("a", "a", "a", "b"))
grouped <- dplyr::group_by(plain, g)
keyed <- data.table::data.table(plain, key = "g")
some_rows <- plain[c(4, 2), ]
not_a_frame <- list(1, "a")
save(plain, grouped, keyed, some_rows, not_a_frame, file = "frames.RData")
saveRDS(data.frame(x = 1:2, bytes = as.raw(1:2)), "raw.rds")

survey <- tibble::tibble(
  count = c(0, 1, 2, 3),
  answer = labelled_spss(c(2, 1, 99, -8), c(yes = 1, no = 2, refused = 99), na_values = 99, na_range = c(-9, -1)),
  region = labelled(c(1, 2, 3, 1), c(north = 1, other = 2, other = 3)),
  note = c("a", "", "b", "é"),
  day = as.Date(c("2020-01-01", NA, "2020-01-03", "2021-01-01")),
  clock = hms::hms(c(1, 90000, NA, 3))
)
write_sav(survey, "survey.sav")
write_xpt(zap_labels(survey), "survey.xpt")
survey$answer <- labelled(c(2, 1, tagged_na("a"), NA), c(yes = 1, no = 2, refused = tagged_na("a")))
write_dta(survey, "survey.dta")
